/* call_mask.h: chooses the kernel's signal mask for a system call of the program; see signals/mask.h. */
#ifndef FURROW_GUEST_RUNTIME_SYSCALLS_CALL_MASK_H
#define FURROW_GUEST_RUNTIME_SYSCALLS_CALL_MASK_H

#include "guest/runtime/core/thread.h"

/* mask_leave_call must follow the call. If a signal that the program blocks may interrupt the call, this
 * returns the kernel's restart code for it, by which the caller must then start it again. Otherwise it
 * returns 0. */
int call_mask_enter(struct guest_thread *thread, uint32_t number);

#endif
