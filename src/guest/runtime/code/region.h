/* region.h: the ranges of the program's code that this address space has translations of.
 *
 * A region is a range whose blocks may link to each other. Nothing links across regions, so forgetting one
 * only takes its entries out of the branch tables, and tells the supervisor. */
#ifndef FURROW_GUEST_RUNTIME_CODE_REGION_H
#define FURROW_GUEST_RUNTIME_CODE_REGION_H

#include "guest/runtime/core/thread.h"

/* These need the lock. */
void regions_make_room(struct guest_thread *thread); /* For one more. */
void regions_note(const struct guest_reply *reply);
void regions_forget(struct guest_thread *thread, uint64_t start, uint64_t end,
                    bool unmapping);                                              /* Those that overlap. */
void regions_obey(struct guest_thread *thread, const struct guest_reply *forget); /* A REPLY_FORGET. */
/* Forgets the code from `start` on that is compared as it runs. */
void regions_forget_changeable(struct guest_thread *thread, uint64_t start);
uint64_t regions_version(void); /* Changes whenever one is forgotten. */

/* These do not. */
void regions_review(struct guest_thread *thread); /* Forgets those that the supervisor has marked as stale. */
void regions_doubt_forks(void); /* From now on a child may lack some of its parent's memory. */
void regions_review_after_fork(struct guest_thread *thread);

#endif
