/* openmp.h: reads what the calls of OpenMP runtimes say in later arguments and in memory. */
#ifndef FURROW_GUEST_RUNTIME_WINDOWS_OPENMP_H
#define FURROW_GUEST_RUNTIME_WINDOWS_OPENMP_H

#include "guest/runtime/core/thread.h"
#include "model/event.h"

/* At the call's first instruction. Logs its dependences, and gives the event the arguments that
 * model/sync_calls.h describes. */
void openmp_describe_call(struct guest_thread *thread, struct sync_event *event);

#endif
