#include "guest/runtime/core/lock.h"
#include "guest/runtime/core/memory.h"

#include <linux/futex.h>
#include <time.h>

enum { LOCK_SPINS = 50, LOCK_PATIENCE_NS = 200 * 1000 * 1000, OFFER_UNCONFIRMED = 1 << 30 };

static _Atomic uint32_t lock_word; /* The owner's tid, and FUTEX_WAITERS. */
static bool was_broken; /* It has been taken from an owner that seemed dead, and may not have been. */

/* Whoever ends an offer that the child has confirmed gives up the lock in the parent's place. */
static bool end_offer(uint32_t offer)
{
    return atomic_compare_exchange_strong(&control->lock_offer, &offer, 0);
}

void space_lock(struct guest_thread *thread)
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
        /* A timed wait that is interrupted would replace what the kernel keeps for restart_syscall. */
        if ((tries < LOCK_SPINS && !control->crowded) ||
            (thread && thread->broken_call == RESTART_FROM_BLOCK)) {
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
            LINUX(SYS_tkill, seen & FUTEX_TID_MASK, 0) == -ESRCH) {
            was_broken = true;
            atomic_compare_exchange_strong(&lock_word, &seen, 0);
        }
    }
}

void space_unlock(void)
{
    if (atomic_exchange(&lock_word, 0) & FUTEX_WAITERS)
        LINUX(SYS_futex, &lock_word, FUTEX_WAKE_PRIVATE, 1);
}

bool space_is_locked(void)
{
    return lock_word || was_broken;
}

void space_unlock_for(const struct guest_thread *dead)
{
    if (dead->tid && (lock_word & FUTEX_TID_MASK) == (uint32_t)dead->tid)
        space_unlock();
}

bool space_offer_lock(const struct guest_thread *parent)
{
    return atomic_compare_exchange_strong(&control->lock_offer, &(uint32_t){0},
                                          (uint32_t)parent->tid | OFFER_UNCONFIRMED);
}

void space_confirm_offer(uint32_t parent_tid)
{
    control->lock_offer = parent_tid;
}

void space_reclaim_lock(struct guest_thread *parent)
{
    if (!end_offer((uint32_t)parent->tid | OFFER_UNCONFIRMED) && !end_offer((uint32_t)parent->tid))
        space_lock(parent);
}
