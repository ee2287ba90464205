/* frame_table.h: makes equal call stacks one pointer. Use it from one thread at a time. */
#ifndef FURROW_STACKS_FRAME_TABLE_H
#define FURROW_STACKS_FRAME_TABLE_H

#include "stacks/frames.h"

/* Recursion makes stacks without number. Once there are this many, a call that is already among the nearest
 * callers gives that earlier frame, if the calls that this leaves out also occur below it. So a stack always
 * has the right innermost call and the right set of calls. */
enum { FRAMES_BEFORE_FOLDING = 1 << 20 };

struct frame_table;

struct frame_table *frame_table_new(void);
void frame_table_free(struct frame_table *table); /* With its frames. */

/* Folds from a smaller number of frames on. */
void frame_table_fold_early(struct frame_table *table);

const struct call_frame *frame_table_get(struct frame_table *table, const struct call_frame *caller,
                                         struct code_address call);
/* The same for a call that is known to have led to `callee`, unless that has the address 0. */
const struct call_frame *frame_table_get_with_callee(struct frame_table *table,
                                                     const struct call_frame *caller,
                                                     struct code_address call, struct code_address callee);

#endif
