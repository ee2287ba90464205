/* code_change.h: what the runtime does about code that changes other than by a mapping call of its own
 * address space. */
#ifndef FURROW_GUEST_RUNTIME_SYSCALLS_CODE_CHANGE_H
#define FURROW_GUEST_RUNTIME_SYSCALLS_CODE_CHANGE_H

#include "guest/runtime/runtime.h"

#pragma GCC visibility push(hidden)

/* code_change.c. After a system call: if it may have changed code in any recorded process, returns once that
 * process can no longer run the old code. */
void code_notice_call(struct thread *thread, uint32_t number, long result);

/* code.c */
void code_review(struct thread *thread); /* Forgets the regions that the supervisor has marked as stale. */
void code_doubt_forks(void);             /* From now on a child may lack some of its parent's memory. */
void code_review_after_fork(struct thread *thread);
/* Forgets the code from `start` on that is compared as it runs. With the lock. */
void code_forget_changeable(struct thread *thread, uint64_t start);

#pragma GCC visibility pop

#endif
