/* native.h: lets a process go on natively, with no help from the supervisor.
 *
 * Running threads leave at their next safe point, and blocked ones as they wake. Until the last has left, the
 * program's handlers are reached through signal_forwarder, which serves both kinds of thread. The runtime
 * stays mapped. */
#ifndef FURROW_GUEST_RUNTIME_NATIVE_H
#define FURROW_GUEST_RUNTIME_NATIVE_H

#include "guest/runtime/core/thread.h"

noreturn void native_leave(struct guest_thread *thread);

#endif
