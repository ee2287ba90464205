/* halt.h: stops a process's other threads before it ends or execs. The kernel would kill them wherever they
 * are, and what they had done since their last safe point would be missing from the trace. */
#ifndef FURROW_GUEST_RUNTIME_SIGNALS_HALT_H
#define FURROW_GUEST_RUNTIME_SIGNALS_HALT_H

#include "guest/runtime/core/thread.h"

struct process_halt {
    _Atomic uint32_t is_halting; /* A futex. The process is ending or calling exec, or has done so. */
};
PROCESS_STATE(process_halt_of, process_halt, halt)

static inline bool halt_is_due(const struct guest_process *process)
{
    return process_halt_of(process)->is_halting;
}

/* Returns once each of the others is halted or in a system call, or once none has come to a halt for a while.
 * The caller must not hold the lock. */
void halt_others(struct guest_thread *thread);
void halt_call_off(struct guest_thread *thread); /* The exec has failed. */
void halt_wait(struct guest_thread *thread);     /* For a thread that finds a halt due. */
void halt_reset(struct guest_process *child);    /* It is not affected by its parent's. */

#endif
