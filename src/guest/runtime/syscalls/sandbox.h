/* sandbox.h: a seccomp filter binds the runtime too. If it lets through the few calls that the runtime makes
 * for itself, recording goes on; otherwise the process goes native just before it installs the filter. The
 * filter is never changed. */
#ifndef FURROW_GUEST_RUNTIME_SYSCALLS_SANDBOX_H
#define FURROW_GUEST_RUNTIME_SYSCALLS_SANDBOX_H

#include "guest/runtime/syscalls/result.h"

struct call_result call_seccomp(struct guest_thread *thread);
bool sandbox_forbids_injection(void);
bool sandbox_may_trap(void); /* Whether a filter that the program has installed may raise SIGSYS. */

#endif
