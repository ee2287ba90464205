/* syscall_memory.c: calls that change mappings, and so may take away or change code that was translated. */
#include "guest/runtime.h"

#include <sys/resource.h>
#include <sys/shm.h>

struct range {
    uint64_t start, end;
};

static struct range pages(uint64_t start, uint64_t size)
{
    uint64_t end = (start + size + PAGE_BYTES - 1) & -(uint64_t)PAGE_BYTES;
    return end < start || start % PAGE_BYTES ? (struct range){0, 0} : (struct range){start, end};
}

/* Returns how many ranges the call may change. */
static unsigned affected_ranges(const struct thread *thread, uint32_t number, struct range *ranges)
{
    ranges[0] = pages(syscall_argument(thread, 0), syscall_argument(thread, 1));
    switch (number) {
    case SYS_mmap:
        return (syscall_argument(thread, 3) & (MAP_FIXED | MAP_FIXED_NOREPLACE)) == MAP_FIXED;
    case SYS_mremap:
        ranges[1] = pages(syscall_argument(thread, 4), syscall_argument(thread, 2));
        return syscall_argument(thread, 3) & MREMAP_FIXED ? 2 : 1;
    case SYS_madvise:
        return syscall_argument(thread, 2) == MADV_DONTNEED;
    case SYS_shmat:
        return 0; /* Shared code is compared as it runs. */
    default:
        return 1;
    }
}

static bool shares_writably(const struct thread *thread, uint32_t number)
{
    return number == SYS_shmat || (number == SYS_mmap && (syscall_argument(thread, 3) & MAP_SHARED) &&
                                   (syscall_argument(thread, 2) & PROT_WRITE));
}

/* Returns false if a range holds some of the runtime's own memory. */
static bool forget(struct thread *thread, const struct range *ranges, unsigned count)
{
    uint32_t number = (uint32_t)thread->registers.general[REGISTER_RAX];
    bool clear = true, unmapping = number == SYS_munmap || number == SYS_mmap;
    space_lock(thread);
    for (unsigned i = 0; i < count; i++) {
        clear &= !memory_is_ours(ranges[i].start, ranges[i].end);
        code_forget(thread, ranges[i].start, ranges[i].end, unmapping);
    }
    space_unlock();
    return clear;
}

/* The runtime's mappings count towards the limit too. Going native frees most of them. */
static bool may_fit_natively(const struct thread *thread, uint32_t number)
{
    uint64_t limit_bytes = thread->process->space_limit_bytes;
    return limit_bytes != RLIM_INFINITY && (number == SYS_mmap || number == SYS_mremap) &&
           syscall_argument(thread, number == SYS_mmap ? 1 : 2) < limit_bytes;
}

/* Code is forgotten before the call, since another thread may reuse the address the moment it is free, and
 * after it, since another thread may have run the old code in between. */
struct gate_result call_mapping(struct thread *thread)
{
    uint32_t number = (uint32_t)thread->registers.general[REGISTER_RAX];
    struct range ranges[2];
    unsigned count = affected_ranges(thread, number, ranges);
    if (count && !forget(thread, ranges, count))
        return syscall_decline(thread, NATIVE_OVERLAP);
    thread->ordered |= shares_writably(thread, number);
    struct gate_result result = gate_call(&thread->registers);
    if (count)
        forget(thread, ranges, count);
    if (result.value == -ENOMEM && may_fit_natively(thread, number))
        return syscall_decline(thread, NATIVE_SPACE_LIMIT);
    return result;
}

struct gate_result call_set_limit(struct thread *thread)
{
    bool by_pid = (uint32_t)thread->registers.general[REGISTER_RAX] == SYS_prlimit64;
    pid_t pid = by_pid ? (pid_t)syscall_argument(thread, 0) : 0;
    const void *limit = (const void *)syscall_argument(thread, by_pid + 1);
    struct gate_result result = gate_call(&thread->registers);
    if (result.outcome == GATE_DONE && result.value == 0 && limit &&
        (uint32_t)syscall_argument(thread, by_pid) == RLIMIT_AS && (!pid || pid == LINUX(SYS_getpid))) {
        signals_hold(thread);
        copy_guest(&thread->process->space_limit_bytes, limit, sizeof(uint64_t));
    }
    return result;
}

/* Views of the shared files would inherit a lock from the runtime's image, and so be filled in whole. */
struct gate_result call_lock_all(struct thread *thread)
{
    struct gate_result result = gate_call(&thread->registers);
    if (result.outcome == GATE_DONE && result.value == 0) {
        LINUX(SYS_munlock, runtime_start, RUNTIME_BYTES);
        thread->process->locks_memory = true;
    }
    return result;
}
