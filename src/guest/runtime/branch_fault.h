/* branch_fault.h: a branch to a non-canonical address faults on the branch itself, where any other bad target
 * faults on the fetch. Translated code has finished the branch by the time that its target is looked up, so
 * the runtime takes it back. */
#ifndef FURROW_GUEST_RUNTIME_BRANCH_FAULT_H
#define FURROW_GUEST_RUNTIME_BRANCH_FAULT_H

#include "guest/runtime/core/thread.h"

/* For a thread that has just come from the branch table, and has not published its cursor since. If its pc is
 * not canonical, this puts it back before the branch with the fault pending, and returns true. */
bool branch_fault_take(struct guest_thread *thread);

#endif
