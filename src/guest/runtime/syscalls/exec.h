/* exec.h: the calls at which the supervisor gives the process a new runtime: exec, and giving up root. */
#ifndef FURROW_GUEST_RUNTIME_SYSCALLS_EXEC_H
#define FURROW_GUEST_RUNTIME_SYSCALLS_EXEC_H

#include "guest/runtime/syscalls/result.h"

struct call_result call_exec(struct guest_thread *thread);
struct call_result call_set_user(struct guest_thread *thread);

#endif
