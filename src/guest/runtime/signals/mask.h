/* mask.h: the program's signal mask, and how the kernel's differs from it.
 *
 * The kernel kills a thread that faults with the signal blocked, and runs no handler first. So the signals of
 * faults stay open while translated code runs, and are blocked only for the program's system calls. One that
 * is sent while the program blocks it is deferred: the runtime keeps it, and gives it back to the kernel when
 * the program unblocks it or could ask for it. */
#ifndef FURROW_GUEST_RUNTIME_SIGNALS_MASK_H
#define FURROW_GUEST_RUNTIME_SIGNALS_MASK_H

#include "guest/abi/linux.h"

#pragma GCC visibility push(hidden)

struct thread;

#define FAULT_SIGNALS                                                                                        \
    (signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) | signal_bit(SIGFPE) |                    \
     signal_bit(SIGTRAP) | signal_bit(SIGSYS))

enum { FAULT_SIGNAL_COUNT = 6, KERNEL_SIGINFO_BYTES = 48 };

/* As in the kernel, a signal can be pending once for the thread and once for its process. */
enum addressee { TO_THREAD, TO_PROCESS, ADDRESSEES };

/* Each set holds signals of faults only. */
struct fault_mask {
    /* Unless signals are held, the program's mask is the kernel's with `opened` and without `closed`. */
    volatile uint64_t opened, closed;
    uint64_t
        parked; /* The kernel blocks these after all: they are pending, and another thread may take them. */
    bool in_call, must_reopen;
    _Atomic uint64_t deferred[ADDRESSEES];
    uint8_t infos[ADDRESSEES][FAULT_SIGNAL_COUNT][KERNEL_SIGINFO_BYTES];
};

/* While signals are held, the kernel blocks all but FAULT_SIGNALS, and the thread's `mask` is the program's.
 */
void signals_hold(struct thread *thread);
void signals_release(struct thread *thread); /* They stay held while one is pending. */
void signals_block_all(void);
/* To the calling thread, through the kernel. `thread` is NULL if that runs natively. */
void signal_queue(struct thread *thread, const siginfo_t *info);

/* These two are for the runtime's handler. The first acts once the handler returns. The second returns false
 * if the program does not block the signal. */
void mask_hold_on_return(struct thread *thread, struct kernel_ucontext *context);
bool mask_defer(struct thread *thread, const siginfo_t *info);

void mask_enter_call(struct thread *thread, uint32_t number);
void mask_leave_call(struct thread *thread);
bool mask_has_waiting(const struct thread *thread);           /* Whether a signal is deferred or parked. */
void mask_give_back(struct thread *thread, uint64_t signals); /* Those of them that are deferred. */
void mask_discard(struct thread *thread, int number);

#pragma GCC visibility pop

#endif
