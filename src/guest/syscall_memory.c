/* syscall_memory.c: calls that change mappings, and so may take away or change code that was translated. */
#include "guest/runtime.h"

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
    return result;
}
