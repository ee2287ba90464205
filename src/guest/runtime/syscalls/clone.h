/* clone.h: the calls that make and end threads and processes. */
#ifndef FURROW_GUEST_RUNTIME_SYSCALLS_CLONE_H
#define FURROW_GUEST_RUNTIME_SYSCALLS_CLONE_H

#include "guest/runtime/syscalls/result.h"

void clone_log_spawn(struct guest_thread *thread); /* Before the call. */
struct call_result call_clone(struct guest_thread *thread);
/* The child's first act. `stack_pointer` is the one that the kernel has given it, or 0. */
void clone_start_child(struct guest_thread *thread, uint64_t stack_pointer);
/* For a thread that has moved to another family. */
void clone_resume_thread(struct guest_thread *thread, const struct guest_thread *previous);
struct call_result call_exit(struct guest_thread *thread);

#endif
