/* shortcuts.h: counts paths by whole runs instead of by blocks, where their order does not matter. Use it
 * from one thread at a time.
 *
 * What a run does to an open path is worked out once, by the cutter: which paths end, and what is open then.
 * After that it is one comparison and one count. Memory is bounded, and a program too erratic to gain is left
 * to the cutter. */
#ifndef FURROW_ANALYSIS_FLOW_SHORTCUTS_H
#define FURROW_ANALYSIS_FLOW_SHORTCUTS_H

#include "analysis/flow/basic_blocks.h"

struct shortcuts;

/* `count` is told of each path as it first ends, with 0 passes, and of its passes at some later time. */
struct shortcuts *shortcuts_new(struct basic_blocks *blocks, struct cutter *cutter,
                                void (*count)(void *context, struct path *path, uint64_t passes),
                                void *context);
/* Hands over the last counts, and frees it. */
void shortcuts_finish(struct shortcuts *shortcuts);

/* Goes on from `open`, as in cutter_cut, and `parts`, as in basic_blocks_complete. False if it declines, and
 * has done nothing. */
bool shortcuts_take(struct shortcuts *shortcuts, GArray *open, GArray *parts, const struct run *runs,
                    size_t count);

#endif
