/* miss.h: the way down through an *ordinary* hierarchy: one with both first levels, one length of line, and
 * the default policies but for replacement. It does what hierarchy.c does, less the questions. Private to
 * this folder.
 *
 * The lower levels cannot change the first, so what it asks of them waits in a queue. Played together, those
 * demands overlap their own misses in the host's caches. */
#ifndef FURROW_ANALYSIS_CACHE_MISS_H
#define FURROW_ANALYSIS_CACHE_MISS_H

#include "analysis/cache/hierarchy.h"

/* Plays the queue. Call it before anything else looks below the first level, and before the warm-up or the
 * second level changes. */
void miss_settle(struct hierarchy *hierarchy);
/* Whether another core still holds the line. */
bool miss_acquire(struct hierarchy *hierarchy, struct cache *first, uint64_t line, bool writes);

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

/* Does what hierarchy_access does, in any hierarchy. */
void miss_access(struct hierarchy *hierarchy, const struct reference *access);

#endif
