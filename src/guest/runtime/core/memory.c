/* memory.c: the runtime's own memory, and the lock on it.
 *
 * All of it lies around the runtime's image, far from where the kernel puts the program's mappings, so the
 * program gets the addresses that it would get natively. Threads go below the image, the rest above. */
#include "guest/runtime/runtime.h"

#include <linux/futex.h>
#include <time.h>

enum { LOCK_SPINS = 50, LOCK_PATIENCE_NS = 200 * 1000 * 1000, OFFER_UNCONFIRMED = 1 << 30 };

struct control_block *control;
static _Atomic uint64_t allocated_bytes;
static _Atomic uint32_t lock_word; /* The owner's tid, and FUTEX_WAITERS. */

/* Whoever ends an offer that the child has confirmed gives up the lock in the parent's place. */
static bool end_offer(uint32_t offer)
{
    return atomic_compare_exchange_strong(&control->lock_offer, &offer, 0);
}

void space_lock(struct thread *thread)
{
    uint32_t self = thread ? (uint32_t)thread->tid : (uint32_t)LINUX(SYS_gettid);
    for (unsigned tries = 0;; tries++) {
        uint32_t seen = 0;
        if (atomic_compare_exchange_strong(&lock_word, &seen, self))
            return;
        if (control->lock_offer && end_offer(seen & FUTEX_TID_MASK)) {
            space_unlock();
            continue;
        }
        if (tries < LOCK_SPINS && !control->crowded) {
            LINUX(SYS_sched_yield);
            continue;
        }
        if (!atomic_compare_exchange_strong(&lock_word, &seen, seen | FUTEX_WAITERS))
            continue;
        seen |= FUTEX_WAITERS;
        self |= FUTEX_WAITERS;
        struct timespec patience = {.tv_nsec = LOCK_PATIENCE_NS};
        /* The owner can die alone if it is in another process with this address space. */
        if (LINUX(SYS_futex, &lock_word, FUTEX_WAIT_PRIVATE, seen, &patience) == -ETIMEDOUT &&
            LINUX(SYS_tkill, seen & FUTEX_TID_MASK, 0) == -ESRCH)
            atomic_compare_exchange_strong(&lock_word, &seen, 0);
    }
}

void space_unlock(void)
{
    if (atomic_exchange(&lock_word, 0) & FUTEX_WAITERS)
        LINUX(SYS_futex, &lock_word, FUTEX_WAKE_PRIVATE, 1);
}

void space_unlock_for(const struct thread *dead)
{
    if (dead->tid && (lock_word & FUTEX_TID_MASK) == (uint32_t)dead->tid)
        space_unlock();
}

bool space_offer_lock(const struct thread *parent)
{
    return atomic_compare_exchange_strong(&control->lock_offer, &(uint32_t){0},
                                          (uint32_t)parent->tid | OFFER_UNCONFIRMED);
}

void space_confirm_offer(uint32_t parent_tid)
{
    control->lock_offer = parent_tid;
}

void space_reclaim_lock(struct thread *parent)
{
    if (!end_offer((uint32_t)parent->tid | OFFER_UNCONFIRMED) && !end_offer((uint32_t)parent->tid))
        space_lock(parent);
}

static uint64_t heap_start(void)
{
    return (uint64_t)runtime_start + RUNTIME_BYTES;
}

void memory_start(void)
{
    control = (struct control_block *)(heap_start() - CONTROL_BYTES);
}

void memory_give_up_control(void)
{
    LINUX(SYS_mmap, control, CONTROL_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
          -1, 0);
}

void *memory_allocate(size_t size)
{
    uint64_t hint = heap_start() + atomic_fetch_add(&allocated_bytes, size);
    long address = LINUX(SYS_mmap, hint, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return linux_failed(address) ? NULL : (void *)address;
}

/* With an old size of 0, mremap makes a second mapping of a shared file. That needs no descriptor, which the
 * program could see or close. */
bool memory_map_view(const void *anchor, uint64_t offset, size_t size, uint64_t address)
{
    long whole = LINUX(SYS_mremap, anchor, 0, offset + size, MREMAP_MAYMOVE);
    if (linux_failed(whole))
        return false;
    bool moved = !linux_failed(
        LINUX(SYS_mremap, (uint64_t)whole + offset, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, address));
    LINUX(SYS_munmap, whole, moved ? offset : offset + size);
    if (moved)
        LINUX(SYS_madvise, address, size, MADV_DONTDUMP);
    return moved;
}

bool memory_is_ours(uint64_t start, uint64_t end)
{
    if (start < heap_start() + allocated_bytes && end > (uint64_t)runtime_start)
        return true;
    if (start < (uint64_t)runtime_start && end > (uint64_t)runtime_start - thread_span_bytes())
        for (const struct thread *thread = threads; thread; thread = thread->next)
            if (thread_overlaps(thread, start, end))
                return true;
    return code_overlaps_arena(start, end);
}

uint64_t memory_own_bytes(void)
{
    uint64_t size_bytes = RUNTIME_BYTES + allocated_bytes + (uint64_t)code_arena_count() * ARENA_BYTES;
    for (const struct thread *thread = threads; thread; thread = thread->next)
        size_bytes += thread->area_bytes;
    return size_bytes;
}
