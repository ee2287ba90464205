/* code_change.h: finds the system calls that write to a file that holds translated code, or into a process's
 * memory whatever its protection, and reports them. */
#ifndef FURROW_GUEST_RUNTIME_SYSCALLS_CODE_CHANGE_H
#define FURROW_GUEST_RUNTIME_SYSCALLS_CODE_CHANGE_H

#include "guest/runtime/core/thread.h"

/* After a system call: if it may have changed code in any recorded process, returns once that process can no
 * longer run the old code. */
void code_change_notice_call(struct guest_thread *thread, uint32_t number, long result);

#endif
