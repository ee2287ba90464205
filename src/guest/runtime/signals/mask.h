/* mask.h: the program's signal mask, and how the kernel's differs from it.
 *
 * The kernel kills a thread that faults with the signal blocked, and runs no handler first. So the signals of
 * faults stay open while translated code runs, and are blocked only for those system calls that could tell.
 * One that is sent while the program blocks it is deferred: the runtime keeps it, and gives it back to the
 * kernel when the program unblocks it or could ask for it. */
#ifndef FURROW_GUEST_RUNTIME_SIGNALS_MASK_H
#define FURROW_GUEST_RUNTIME_SIGNALS_MASK_H

#include "guest/runtime/core/thread.h"

#define FAULT_SIGNALS                                                                                        \
    (signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) | signal_bit(SIGFPE) |                    \
     signal_bit(SIGTRAP) | signal_bit(SIGSYS))

enum { FAULT_SIGNAL_COUNT = 6, KERNEL_SIGINFO_BYTES = 48 };

/* As in the kernel, a signal can be pending once for the thread and once for its process. */
enum addressee { TO_THREAD, TO_PROCESS, ADDRESSEES };

struct mask_state {
    volatile bool held;
    bool in_call, must_reopen;
    volatile bool stays_open; /* For the call that is under way. */
    bool has_call_mask;
    volatile uint64_t mask, mask_in_transit;
    uint64_t call_mask; /* What an interrupted call, such as ppoll, had put in place of `mask`. */

    /* The remaining sets hold signals of faults only. Unless signals are held, the program's mask is the
     * kernel's with `opened` and without `closed`. */
    volatile uint64_t opened, closed;
    /* The kernel blocks these after all: they are pending, and another thread may take them. */
    volatile uint64_t parked;
    _Atomic uint64_t deferred[ADDRESSEES];
    uint8_t infos[ADDRESSEES][FAULT_SIGNAL_COUNT][KERNEL_SIGINFO_BYTES];
};
THREAD_STATE(mask_of, mask_state, mask)

/* While signals are held, the kernel blocks all but FAULT_SIGNALS. They are held whenever one is pending. */
void signals_hold(struct guest_thread *thread);
void signals_release(struct guest_thread *thread); /* They stay held while one is pending. */
void signals_block_all(void);
/* To the calling thread, through the kernel. `thread` is NULL if that runs natively. */
void signal_queue(struct guest_thread *thread, const siginfo_t *info);

static inline bool signals_are_held(const struct guest_thread *thread)
{
    return mask_of(thread)->held;
}

void mask_start(struct guest_thread *thread, uint64_t mask); /* A new thread starts with signals held. */

/* The program's mask. These need signals held. */
uint64_t mask_get(const struct guest_thread *thread);
void mask_set(struct guest_thread *thread, uint64_t mask);
/* The next handler starts from the mask of the call that its signal has interrupted, if that had one. */
void mask_note_call_mask(struct guest_thread *thread, uint64_t mask);
void mask_drop_call_mask(struct guest_thread *thread);
uint64_t mask_for_handler(const struct guest_thread *thread);

/* These two are for the runtime's handler. The first acts once the handler returns. The second returns false
 * if the program does not block the signal. */
void mask_hold_on_return(struct guest_thread *thread, struct kernel_ucontext *context);
bool mask_defer(struct guest_thread *thread, const siginfo_t *info);

void mask_give_back(struct guest_thread *thread, uint64_t signals); /* Those of them that are deferred. */
void mask_discard(struct guest_thread *thread, int number);

static inline uint64_t mask_parked(const struct guest_thread *thread)
{
    return mask_of(thread)->parked;
}

/* The signals that are deferred or parked. */
static inline uint64_t mask_waiting(const struct guest_thread *thread)
{
    const struct mask_state *state = mask_of(thread);
    return state->deferred[TO_THREAD] | state->deferred[TO_PROCESS] | state->parked;
}

/* Whether the kernel has exactly the program's mask, and all of its pending signals. */
static inline bool mask_is_native(const struct guest_thread *thread)
{
    return !mask_of(thread)->opened && !mask_waiting(thread);
}

enum call_kind {
    CALL_INDIFFERENT, /* No signal interrupts it, and it does not use the mask. */
    CALL_MAY_SLEEP,
    CALL_USES_MASK, /* It reads, replaces or passes on the mask or the pending signals. */
};

/* A system call of the program lies between mask_enter_call and mask_leave_call. `may_block_faults` says that
 * the call itself may block their signals. */
static inline void mask_enter_call(struct guest_thread *thread, enum call_kind kind, bool may_block_faults)
{
    mask_of(thread)->must_reopen = may_block_faults;
    mask_of(thread)->in_call = kind != CALL_INDIFFERENT;
}

/* In place of mask_enter_call, for a call that may sleep with the signals of faults open. One that is
 * deferred meanwhile keeps the call from starting, or interrupts it. It returns false if one is waiting
 * already. */
bool mask_enter_call_open(struct guest_thread *thread);

/* Gives the kernel the program's mask for the call, with `also_blocked` and without `kept_open`. */
void mask_apply_for_call(struct guest_thread *thread, uint64_t also_blocked, uint64_t kept_open);
void mask_leave_call(struct guest_thread *thread);

#endif
