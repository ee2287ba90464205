/* wait.h: system calls that wait under a signal mask of their own, or wait for signals. */
#ifndef FURROW_GUEST_RUNTIME_SYSCALLS_WAIT_H
#define FURROW_GUEST_RUNTIME_SYSCALLS_WAIT_H

#include "guest/runtime/core/thread.h"

bool wait_may_replace_mask(const struct guest_thread *thread, uint32_t number);

/* Follows every call that has returned. Returns false if the call has to start again, since the kernel would
 * not have woken the program for the signal that ended it. */
bool wait_finish_call(struct guest_thread *thread, uint32_t number, long result);

#endif
