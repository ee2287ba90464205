/* timeline.h: dates the instructions of a chunk, from that chunk alone.
 *
 * An anchor gives a position a time. Positions and times never decrease from one anchor to the next. An
 * instruction is dated between the last anchor at or before it and the one after that, in proportion. The
 * anchors are placed so that a merge by time agrees with the program's locks: see "Time" in docs/format.md.
 */
#ifndef FURROW_TRACE_TIMELINE_H
#define FURROW_TRACE_TIMELINE_H

#include "trace/trace_private.h"

/* All zeros is ready to be built. */
struct timeline {
    struct buffer anchors;
    size_t current;
};

void timeline_build(struct timeline *timeline, const struct loaded_chunk *loaded);
void timeline_free(struct timeline *timeline);

/* `instr` counts from the chunk's start, lies within it, and must not decrease from call to call. */
uint64_t timeline_time_ns(struct timeline *timeline, uint64_t instr);

#endif
