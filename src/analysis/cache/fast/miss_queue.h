/* miss_queue.h: the way down through an *ordinary* hierarchy: one with both first levels, one length of line,
 * and the default policies but for replacement. It does what hierarchy.c does, less the questions. Private to
 * this folder.
 *
 * The lower levels cannot change the first, so what it asks of them waits in a queue. Played together, those
 * demands overlap their own misses in the host's caches. */
#ifndef FURROW_ANALYSIS_CACHE_FAST_MISS_QUEUE_H
#define FURROW_ANALYSIS_CACHE_FAST_MISS_QUEUE_H

#include "analysis/cache/plain/hierarchy.h"

/* Plays the queue. Call it before anything else looks below the first level, and before the warm-up or the
 * second level changes. */
void miss_settle(struct hierarchy *hierarchy);
/* Whether another core still holds the line. */
bool miss_acquire(struct hierarchy *hierarchy, struct cache *first, uint64_t line, bool writes);

/* What the lower levels call the first level's line. */
HOT_BODY uint64_t miss_line(const struct hierarchy *hierarchy, uint64_t line, enum access_kind kind)
{
    return G_UNLIKELY(hierarchy->code_homes) && kind == ACCESS_FETCH
               ? code_at_home(hierarchy->code_homes, line)
               : line;
}

/* Fill it in, and then queue it. */
HOT_BODY struct demand *miss_next_demand(struct hierarchy *hierarchy)
{
    return &hierarchy->demands[hierarchy->demand_count];
}

HOT_BODY void miss_queue(struct hierarchy *hierarchy)
{
    if (G_UNLIKELY(++hierarchy->demand_count >= hierarchy->demand_limit))
        miss_settle(hierarchy);
}

/* Of a line that the first level lacks: false if there is no need to acquire it. */
bool miss_may_be_shared(const struct hierarchy *hierarchy, const struct cache *first, uint64_t line);
/* The part of an access that concerns the TLBs, of which there must be one. */
void miss_translate(struct hierarchy *hierarchy, uint64_t address, uint32_t size_bytes,
                    enum access_kind kind);

/* Plays an access that is more than a plain one of private memory, and returns false for any other. */
bool miss_unusual(struct hierarchy *hierarchy, uint64_t address, uint32_t size_bytes, unsigned variant);

/* Does what hierarchy_access does, in any hierarchy. */
void miss_access(struct hierarchy *hierarchy, const struct reference *access);

#endif
