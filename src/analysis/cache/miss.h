/* miss.h: the way down through an *ordinary* hierarchy: one with both first levels, one length of line, and
 * the default policies but for replacement. It does what hierarchy.c does, less the questions. Private to
 * this folder.
 *
 * The lower levels cannot change the first, so what it asks of them waits in a queue. Played together, those
 * demands overlap their own misses in the host's caches. */
#ifndef FURROW_ANALYSIS_CACHE_MISS_H
#define FURROW_ANALYSIS_CACHE_MISS_H

#include "analysis/cache/hierarchy.h"

/* Plays the queue. Anything else that looks below the first level must call this first. */
void miss_settle(struct hierarchy *hierarchy);
/* Whether another core still holds the line. */
bool miss_acquire(struct hierarchy *hierarchy, struct cache *first, uint64_t line, bool writes);

/* The commonest shape of a first level, for which the loops are compiled on their own. */
static inline bool is_usual_first(const struct store *store)
{
    return store->way_count == 8 && store->line_shift == 6 && store->sets_are_masked &&
           store->replacement == REPLACE_LRU && store->gate;
}

HOT_BODY struct store as_usual_first(const struct store *store)
{
    if (!store->index || !store->gate)
        __builtin_unreachable();
    return (struct store){.ways = store->ways,
                          .index = store->index,
                          .gate = store->gate,
                          .no_way = store->no_way,
                          .line_mask = -UINT64_C(64),
                          .line_shift = 6,
                          .index_words = index_words_for(8),
                          .set_count = store->set_count,
                          .way_count = 8,
                          .sets_are_masked = true,
                          .replacement = REPLACE_LRU};
}

/* A line may still be marked as shared in the second level when no rival has it any more. */
HOT_BODY bool may_be_shared(const struct hierarchy *hierarchy, const struct cache *first, uint64_t line)
{
    for (unsigned i = 0; i < hierarchy->rivals->len; i++) {
        if (store_find(&((const struct cache *)hierarchy->rivals->pdata[i])->store, line))
            return true;
    }
    const struct way *way =
        first->below && first->below->core ? store_find(&first->below->store, line) : NULL;
    return way && way->state.shared;
}

/* `store` is the cache's, or a copy. `has_missed` tells of the access's earlier lines, and is brought up to
 * date. */
HOT_BODY void miss_use_line(struct hierarchy *hierarchy, struct cache *first, struct store *store,
                            uint64_t line, enum access_kind kind, bool *has_missed)
{
    struct spot spot = store_spot(store, line);
    struct way *way = store_find_at(store, spot);
    bool writes = kind == ACCESS_WRITE, is_shared = false;
    if (G_UNLIKELY(hierarchy->rivals->len) &&
        (way ? writes && way->state.shared : may_be_shared(hierarchy, first, line)))
        is_shared = miss_acquire(hierarchy, first, line, writes);
    if (way) {
        store_use_at(store, spot, way, ++hierarchy->clock);
    } else {
        way = store_victim_at(store, spot);
        struct line_state old = way->state;
        struct demand *demand = &hierarchy->demands[hierarchy->demand_count++];
        *demand = (struct demand){line, way_line(way), hierarchy->row, old.writer,
                                  kind, *has_missed,   is_shared,      old.dirty};
        store_put_at(store, spot, way, ++hierarchy->clock);
        way->state = (struct line_state){.shared = is_shared};
        *has_missed = true;
        if (G_UNLIKELY(hierarchy->demand_count >= hierarchy->demand_limit))
            miss_settle(hierarchy);
    }
    if (writes) {
        line_state_write(&way->state, hierarchy->row);
        way->tag &= ~(uint64_t)TAG_READ_ONLY;
    }
}

/* For a fetch, a read or a write; all but the TLBs. */
HOT_BODY void miss_use_lines(struct hierarchy *hierarchy, struct cache *first, struct store *store,
                             uint64_t address, uint32_t size_bytes, enum access_kind kind)
{
    bool has_missed = false;
    uint64_t last = (address + size_bytes - 1) & store->line_mask;
    for (uint64_t line = address & store->line_mask;; line -= store->line_mask) {
        miss_use_line(hierarchy, first, store, line, kind, &has_missed);
        if (line == last)
            return;
    }
}

/* Does what hierarchy_access does, in any hierarchy. */
void miss_access(struct hierarchy *hierarchy, const struct reference *access);

#endif
