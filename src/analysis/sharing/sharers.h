/* sharers.h: the copies of a line other than the latest. Each call takes constant time on average, however
 * many threads have used the line. A line's copies form a group, which has a number; 0 is the empty group. */
#ifndef FURROW_ANALYSIS_SHARING_SHARERS_H
#define FURROW_ANALYSIS_SHARING_SHARERS_H

#include "analysis/sharing/copy.h"

struct sharers;

struct sharers *sharers_new(const struct thread_lifetimes *lifetimes); /* Borrows them. */
void sharers_free(struct sharers *sharers);

/* Moves the thread's copy, if it has one, out of the group and into `copy`. sharers_meet must follow. */
void sharers_take(struct sharers *sharers, uint32_t group, uint32_t thread, struct line_copy *copy);
/* Adds the copy that was the latest. Returns the group's number, like the next two. */
uint32_t sharers_add(struct sharers *sharers, uint32_t group, const struct line_copy *copy);
/* Applies a touch by the thread that has `own`, and adds to the outcome. */
uint32_t sharers_meet(struct sharers *sharers, uint32_t group, const struct line_copy *own,
                      const struct line_touch *touch, struct touch_outcome *outcome);
uint32_t sharers_forget(struct sharers *sharers, uint32_t group, uint64_t mask);

#endif
