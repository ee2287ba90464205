/* coherence.c: MESI by snooping. The unit is the longest private line, and only cores that have run the
 * address space are asked, so a process with one thread comes here only for memory that it shares. */
#include "analysis/cache/plain/hierarchy.h"

bool coherence_recall(struct hierarchy *hierarchy, uint64_t start, uint64_t size_bytes, enum recall how)
{
    const GPtrArray *remote_caches = hierarchy_remote_caches(hierarchy, start);
    bool held = false;
    for (unsigned i = 0; i < remote_caches->len; i++)
        held |= hierarchy_recall(hierarchy, remote_caches->pdata[i], start, size_bytes, how);
    return held;
}

static void mark_exclusive(const struct hierarchy *hierarchy, uint64_t unit)
{
    for (enum level level = 0; level < LEVEL_LLC; level++) {
        const struct cache *cache = hierarchy->core->levels[level];
        for (uint64_t done = 0; cache && done < hierarchy->coherence_bytes;
             done += cache->config.line_bytes) {
            struct way *way = store_find(&cache->store, unit + done);
            if (way)
                way->state.shared = false;
        }
    }
}

bool coherence_acquire(struct hierarchy *hierarchy, struct cache *cache, uint64_t address, bool writes)
{
    for (; cache && cache->core; cache = cache->below) {
        struct way *way = store_find(&cache->store, address & cache->store.line_mask);
        if (!way)
            continue;
        bool is_shared = way->state.shared;
        if (writes && is_shared)
            hierarchy->counts[cache->level].upgrades++;
        else if (cache->config.line_bytes == hierarchy->coherence_bytes)
            return is_shared;
        break;
    }
    uint64_t unit = address & -hierarchy->coherence_bytes;
    if (!writes)
        return coherence_recall(hierarchy, unit, hierarchy->coherence_bytes, RECALL_SHARE);
    coherence_recall(hierarchy, unit, hierarchy->coherence_bytes, RECALL_FOR_WRITER);
    mark_exclusive(hierarchy, unit);
    return false;
}
