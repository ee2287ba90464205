/* halt.h: stops a process's other threads before it ends or execs. The kernel would kill them wherever they
 * are, and what they had done since their last safe point would be missing from the trace. */
#ifndef FURROW_GUEST_RUNTIME_SIGNALS_HALT_H
#define FURROW_GUEST_RUNTIME_SIGNALS_HALT_H

#pragma GCC visibility push(hidden)

struct thread;

/* Returns once each of the others is halted or in a system call, or once none has come to a halt for a while.
 * The caller must not hold the lock. */
void halt_others(struct thread *thread);
void halt_call_off(struct thread *thread); /* The exec has failed. */
void halt_wait(struct thread *thread);     /* For a thread that finds its process's `halting` set. */

#pragma GCC visibility pop

#endif
