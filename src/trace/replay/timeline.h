/* timeline.h: dates the instructions of a chunk, from that chunk and the locks held at its start.
 *
 * An anchor gives a position a time. Positions and times never decrease from one anchor to the next. An
 * instruction is dated between the last anchor at or before it and the one after that, in proportion. The
 * anchors are placed so that a merge by time agrees with the program's locks: see "Time" in
 * docs/internals/format.md.
 */
#ifndef FURROW_TRACE_REPLAY_TIMELINE_H
#define FURROW_TRACE_REPLAY_TIMELINE_H

#include "base/map64.h"
#include "trace/read/loaded_chunk.h"
#include "trace/replay/plan/access_plan.h"

/* An atomic instruction with stamps. It took effect between them. */
struct atomic_use {
    uint64_t instr, address;
    uint64_t before_ns, after_ns;
    uint64_t read, written;
    bool has_values;
};

static inline bool event_tells_of_preemption(const struct event *event)
{
    return event->type == EVENT_TIME && event->time.after_preemption == 1;
}

enum { HELD_LOCKS = 8 };

/* The words that a thread acquired most recently and has not changed since, oldest first. */
struct held_locks {
    uint64_t addresses[HELD_LOCKS];
    unsigned count;
};

/* All zeros is ready to be built. Positions count from the chunk's start. */
struct timeline {
    struct buffer anchors;
    size_t current;
    struct buffer atomics; /* Of struct atomic_use. */
    struct map64 locks;
    struct held_locks carried, held; /* As it was built with; and of the chunk's own, at its end. */
};

/* With NULL for `plan`, the records are not looked at, and only events give anchors. `carried` is a
 * guess at the locks that earlier chunks left held. */
void timeline_build(struct timeline *timeline, const struct loaded_chunk *loaded, struct access_plan *plan,
                    const struct held_locks *carried);
/* Builds it again if the guess was wrong, and brings `held` up to this chunk's end. */
void timeline_carry_locks(struct timeline *timeline, const struct loaded_chunk *loaded,
                          struct access_plan *plan, struct held_locks *held);
void timeline_free(struct timeline *timeline);

/* `instr` lies within the chunk. It is quick near the one before. */
uint64_t timeline_time_ns(struct timeline *timeline, uint64_t instr);
/* The same for `count` instructions from there on, without a division for each. */
void timeline_times_ns(struct timeline *timeline, uint64_t instr, size_t count, uint64_t *times_ns);
/* The first position, from the latest that was dated, that is later than `time_ns` by more than `slack_ns`,
 * or has an anchor that is later at all. */
uint64_t timeline_reach(const struct timeline *timeline, uint64_t time_ns, uint64_t slack_ns);

#endif
