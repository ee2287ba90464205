#include "guest/runtime/syscalls/mapping.h"
#include "guest/runtime/code/arena.h"
#include "guest/runtime/code/region.h"
#include "guest/runtime/core/channel.h"
#include "guest/runtime/core/entry.h"
#include "guest/runtime/core/lock.h"
#include "guest/runtime/core/memory.h"
#include "guest/runtime/signals/access.h"
#include "guest/runtime/signals/mask.h"

#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/uio.h>

struct page_range {
    uint64_t start, end;
};

static struct page_range pages(uint64_t start, uint64_t size)
{
    uint64_t end = (start + size + PAGE_BYTES - 1) & -(uint64_t)PAGE_BYTES;
    return end < start || start % PAGE_BYTES ? (struct page_range){0, 0} : (struct page_range){start, end};
}

/* An advice that is not listed may discard pages, as a future one may. */
static bool advice_keeps_contents(uint32_t advice)
{
    static const uint8_t harmless[] = {
        MADV_NORMAL,   MADV_RANDOM,        MADV_SEQUENTIAL,     MADV_WILLNEED,   MADV_DONTFORK,
        MADV_DOFORK,   MADV_MERGEABLE,     MADV_UNMERGEABLE,    MADV_HUGEPAGE,   MADV_NOHUGEPAGE,
        MADV_DONTDUMP, MADV_DODUMP,        MADV_WIPEONFORK,     MADV_KEEPONFORK, MADV_COLD,
        MADV_PAGEOUT,  MADV_POPULATE_READ, MADV_POPULATE_WRITE, ADVICE_COLLAPSE};
    for (unsigned i = 0; i < sizeof harmless; i++)
        if (harmless[i] == advice)
            return true;
    return false;
}

/* Returns whether the advice changes pages now. */
static bool note_advice(uint64_t argument)
{
    uint32_t advice = (uint32_t)argument;
    if (advice == MADV_DONTFORK || advice == MADV_WIPEONFORK)
        regions_doubt_forks();
    return !advice_keeps_contents(advice);
}

static struct page_range replaced_by_segment(const struct guest_thread *thread)
{
    struct shmid_ds segment = {0};
    if (syscall_argument(thread, 2) & SHM_REMAP)
        LINUX(SYS_shmctl, syscall_argument(thread, 0), IPC_STAT, &segment);
    return pages(syscall_argument(thread, 1) & -(uint64_t)PAGE_BYTES, segment.shm_segsz);
}

/* Returns how many ranges the call may change. */
static unsigned affected_ranges(const struct guest_thread *thread, uint32_t number, struct page_range *ranges)
{
    ranges[0] = pages(syscall_argument(thread, 0), syscall_argument(thread, 1));
    switch (number) {
    case SYS_mmap:
        return (syscall_argument(thread, 3) & (MAP_FIXED | MAP_FIXED_NOREPLACE)) == MAP_FIXED;
    case SYS_mremap:
        ranges[1] = pages(syscall_argument(thread, 4), syscall_argument(thread, 2));
        return syscall_argument(thread, 3) & MREMAP_FIXED ? 2 : 1;
    case SYS_madvise:
        return note_advice(syscall_argument(thread, 2));
    case SYS_shmat:
        ranges[0] = replaced_by_segment(thread);
        return ranges[0].start < ranges[0].end;
    default:
        return 1;
    }
}

static bool shares_writably(const struct guest_thread *thread, uint32_t number)
{
    return number == SYS_shmat || (number == SYS_mmap && (syscall_argument(thread, 3) & MAP_SHARED) &&
                                   (syscall_argument(thread, 2) & PROT_WRITE));
}

/* With the lock. */
static bool belongs_to_runtime(struct page_range range)
{
    return memory_overlaps(range.start, range.end) || threads_overlap(range.start, range.end) ||
           arenas_overlap(range.start, range.end);
}

/* Returns false if a range holds some of the runtime's own memory. */
static bool forget(struct guest_thread *thread, const struct page_range *ranges, unsigned count)
{
    uint32_t number = (uint32_t)thread->registers.general[REGISTER_RAX];
    bool clear = true, unmapping = number == SYS_munmap || number == SYS_mmap;
    space_lock(thread);
    for (unsigned i = 0; i < count; i++) {
        clear &= !belongs_to_runtime(ranges[i]);
        regions_forget(thread, ranges[i].start, ranges[i].end, unmapping);
    }
    space_unlock();
    return clear;
}

/* The runtime's mappings count towards the limits too. Going native frees most of them. */
static bool may_fit_natively(const struct guest_thread *thread, uint64_t size_bytes)
{
    const struct guest_process *process = thread->process;
    return (process->space_limit_bytes != RLIM_INFINITY && size_bytes < process->space_limit_bytes) ||
           (process->data_limit_bytes != RLIM_INFINITY && size_bytes < process->data_limit_bytes);
}

/* Code is forgotten before the call, since another thread may reuse the address the moment it is free, and
 * after it, since another thread may have run the old code in between. */
struct call_result call_mapping(struct guest_thread *thread)
{
    uint32_t number = (uint32_t)thread->registers.general[REGISTER_RAX];
    struct page_range ranges[2];
    unsigned count = affected_ranges(thread, number, ranges);
    if (count && !forget(thread, ranges, count))
        return syscall_decline(thread, NATIVE_OVERLAP);
    thread->ordered |= shares_writably(thread, number);
    struct call_result result = call_kernel(&thread->registers);
    if (count)
        forget(thread, ranges, count);
    if (result.value == -ENOMEM && (number == SYS_mmap || number == SYS_mremap) &&
        may_fit_natively(thread, syscall_argument(thread, number == SYS_mmap ? 1 : 2)))
        return syscall_decline(thread, NATIVE_SPACE_LIMIT);
    return result;
}

/* The call returns the break, also if it fails. */
struct call_result call_break(struct guest_thread *thread)
{
    uint64_t wanted = syscall_argument(thread, 0), old = wanted ? (uint64_t)LINUX(SYS_brk, 0) : 0;
    struct call_result result = call_kernel(&thread->registers);
    uint64_t now = (uint64_t)result.value;
    if (result.outcome != CALL_DONE)
        return result;
    if (now < old)
        forget(thread, &(struct page_range){page_end(now - 1), page_end(old - 1)}, 1);
    return now < wanted && may_fit_natively(thread, wanted - now)
               ? syscall_decline(thread, NATIVE_SPACE_LIMIT)
               : result;
}

/* Another process can be given only harmless advice, so the ranges are this one's. */
static bool forget_vector(struct guest_thread *thread)
{
    const struct iovec *vector = (const struct iovec *)syscall_argument(thread, 1);
    struct iovec element;
    bool clear = true;
    for (uint64_t i = 0; i < syscall_argument(thread, 2) && i < UIO_MAXIOV &&
                         !guest_copy(thread, &element, vector + i, sizeof element);
         i++) {
        struct page_range range = pages((uint64_t)element.iov_base, element.iov_len);
        clear &= forget(thread, &range, 1);
    }
    return clear;
}

struct call_result call_process_madvise(struct guest_thread *thread)
{
    if (!note_advice(syscall_argument(thread, 3)))
        return call_kernel(&thread->registers);
    signals_hold(thread);
    if (!forget_vector(thread))
        return syscall_decline(thread, NATIVE_OVERLAP);
    struct call_result result = call_kernel(&thread->registers);
    forget_vector(thread);
    return result;
}

/* The call does not say how far the segment reaches. Code in it is compared as it runs, but memory that takes
 * its place need not be executable. */
struct call_result call_detach_segment(struct guest_thread *thread)
{
    struct call_result result = call_kernel(&thread->registers);
    if (result.outcome == CALL_DONE && result.value == 0) {
        space_lock(thread);
        regions_forget_changeable(thread, syscall_argument(thread, 0));
        space_unlock();
    }
    return result;
}

struct call_result call_set_limit(struct guest_thread *thread)
{
    bool by_pid = (uint32_t)thread->registers.general[REGISTER_RAX] == SYS_prlimit64;
    pid_t pid = by_pid ? (pid_t)syscall_argument(thread, 0) : 0;
    const void *limit = (const void *)syscall_argument(thread, by_pid + 1);
    struct call_result result = call_kernel(&thread->registers);
    uint32_t resource = (uint32_t)syscall_argument(thread, by_pid);
    if (result.outcome == CALL_DONE && result.value == 0 && limit &&
        (resource == RLIMIT_AS || resource == RLIMIT_DATA) && (!pid || pid == LINUX(SYS_getpid))) {
        struct guest_process *process = thread->process;
        signals_hold(thread);
        guest_copy(thread, resource == RLIMIT_AS ? &process->space_limit_bytes : &process->data_limit_bytes,
                   limit, sizeof(uint64_t));
    }
    return result;
}

/* The kernel holds the size of all mappings against the limit on locked memory. */
static bool could_lock_natively(struct guest_thread *thread)
{
    space_lock(thread);
    uint64_t own_bytes = memory_own_bytes() + threads_own_bytes() + arenas_own_bytes();
    struct guest_reply reply =
        channel_ask(thread, (struct guest_request){.kind = REQUEST_CHECK_LOCK_LIMIT, .address = own_bytes});
    space_unlock();
    return reply.kind == REPLY_DONE || channel_is_broken(thread);
}

/* Views of the shared files would inherit a lock from the runtime's image, and so be filled in whole. */
struct call_result call_lock_all(struct guest_thread *thread)
{
    struct call_result result = call_kernel(&thread->registers);
    if (result.outcome == CALL_DONE && result.value == 0) {
        LINUX(SYS_munlock, runtime_start, RUNTIME_BYTES);
        thread->process->locks_memory = true;
    }
    return result.value == -ENOMEM && could_lock_natively(thread)
               ? syscall_decline(thread, NATIVE_SPACE_LIMIT)
               : result;
}
