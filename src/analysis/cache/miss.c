/* miss.c: the way down through an *ordinary* hierarchy: one with both first levels, one length of line, and
 * the default policies but for replacement. It does what hierarchy.c does, less the questions. */
#include "analysis/cache/quick.h"

#include "trace/cpu.h"

HOT_BODY void write_back(struct hierarchy *hierarchy, const struct cache *cache, uint64_t line,
                         uint32_t writer)
{
    struct level_counts *counts = hierarchy_counts(hierarchy, writer);
    for (; counts[cache->level].writebacks++, cache->below; cache = cache->below) {
        struct way *way = store_find(&cache->below->store, line);
        if (way) {
            line_state_write(&way->state, writer);
            return;
        }
    }
    hierarchy_reach_memory(hierarchy, line, cache->config.line_bytes, true, writer);
}

HOT_BODY struct way *install(struct hierarchy *hierarchy, struct cache *cache, uint64_t line, bool is_shared)
{
    struct way *way = store_victim(&cache->store, line);
    struct line_state *state = &way->state;
    if (state->dirty)
        write_back(hierarchy, cache, way_line(way), state->writer);
    store_put(&cache->store, way, line, ++hierarchy->clock);
    *state = (struct line_state){.shared = is_shared};
    hierarchy->counts[cache->level].fills++;
    return way;
}

/* Whether the level had the line. */
HOT_BODY bool look_up(struct hierarchy *hierarchy, struct cache *cache, uint64_t line)
{
    struct way *way = store_find(&cache->store, line);
    hierarchy_note_reached(hierarchy, cache);
    if (way)
        way->used = ++hierarchy->clock;
    else
        hierarchy_note_miss(hierarchy, cache);
    return way;
}

static __attribute__((noinline)) void fetch_from_afar(struct hierarchy *hierarchy, struct cache *second,
                                                      uint64_t line, bool is_shared)
{
    struct cache *third = second ? second->below : NULL;
    if (hierarchy->shared) /* Misses come in streams, and the next would wait for the host's memory. */
        store_prefetch(&hierarchy->shared->store, line + hierarchy->coherence_bytes);
    if (!third || !look_up(hierarchy, third, line)) {
        hierarchy_reach_memory(hierarchy, line, hierarchy->coherence_bytes, false, hierarchy->row);
        if (third)
            install(hierarchy, third, line, is_shared);
    }
    if (second)
        install(hierarchy, second, line, is_shared);
}

HOT_BODY void use_line(struct hierarchy *hierarchy, struct cache *first, uint64_t line, bool writes)
{
    struct way *way = store_find(&first->store, line);
    bool is_settled = hierarchy->peers->len == 1 || (way && !(writes && way->state.shared));
    bool is_shared = !is_settled && coherence_acquire(hierarchy, way ? first : first->below, line, writes);
    if (way) {
        way->used = ++hierarchy->clock;
    } else {
        hierarchy_note_miss(hierarchy, first);
        if (!first->below || !look_up(hierarchy, first->below, line))
            fetch_from_afar(hierarchy, first->below, line, is_shared);
        way = install(hierarchy, first, line, is_shared);
    }
    if (writes) {
        line_state_write(&way->state, hierarchy->row);
        way->tag &= ~(uint64_t)TAG_READ_ONLY;
    }
}

void quick_miss(struct hierarchy *hierarchy, const struct reference *access)
{
    if (!hierarchy->is_ordinary || access->kind > ACCESS_WRITE) {
        hierarchy_access(hierarchy, access);
        return;
    }
    struct cache *first = hierarchy->core->first[side_of(access->kind)];
    struct cache *tlb = hierarchy->core->first_tlb[side_of(access->kind)];
    uint64_t address = access->address, last = address + access->size - 1;
    hierarchy->access.kind = access->kind;
    hierarchy->access.instr = access->instr;
    hierarchy->reached = hierarchy->missed = 0;
    if (tlb) {
        struct way *page = *store_bucket(&tlb->store, address);
        if (page && page->tag == ((last & tlb->store.line_mask) | TAG_PRESENT | TAG_READ_ONLY) &&
            way_line(page) <= address)
            page->used = ++hierarchy->clock;
        else
            hierarchy_translate(hierarchy, address, access->size);
    }
    for (uint64_t line = address & first->store.line_mask;; line += first->config.line_bytes) {
        use_line(hierarchy, first, line, access->kind == ACCESS_WRITE);
        if (line == (last & first->store.line_mask))
            return;
    }
}
