/* miss.c: the way down through an *ordinary* hierarchy: one with both first levels, one length of line, and
 * the default policies but for replacement. It does what hierarchy.c does, less the questions. */
#include "analysis/cache/quick.h"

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

HOT_BODY struct way *install(struct hierarchy *hierarchy, struct cache *cache, struct spot spot, bool is_shared)
{
    struct way *way = store_victim_at(&cache->store, spot);
    if (way->state.dirty)
        write_back(hierarchy, cache, way_line(way), way->state.writer);
    store_put_at(&cache->store, spot, way, ++hierarchy->clock);
    way->state = (struct line_state){.shared = is_shared};
    hierarchy->counts[cache->level].fills++;
    return way;
}

/* Whether the level had the line. */
HOT_BODY bool look_up(struct hierarchy *hierarchy, struct cache *cache, struct spot spot)
{
    struct way *way = store_find_at(&cache->store, spot);
    hierarchy_note_reached(hierarchy, cache);
    if (way)
        store_use_at(&cache->store, spot, way, ++hierarchy->clock);
    else
        hierarchy_note_miss(hierarchy, cache);
    return way;
}

/* Gets the line from the levels below the first, of which there may be none, one or two. */
HOT_BODY void fetch(struct hierarchy *hierarchy, struct cache *second, uint64_t line, bool is_shared)
{
    struct spot spot = second ? store_spot(&second->store, line) : (struct spot){0};
    if (second && look_up(hierarchy, second, spot))
        return;
    struct cache *third = second ? second->below : NULL;
    struct spot below = third ? store_spot(&third->store, line) : (struct spot){0};
    if (!third || !look_up(hierarchy, third, below)) {
        hierarchy_reach_memory(hierarchy, line, hierarchy->coherence_bytes, false, hierarchy->row);
        if (third)
            install(hierarchy, third, below, is_shared);
    }
    if (second)
        install(hierarchy, second, spot, is_shared);
}

HOT_BODY bool has_rival(const struct hierarchy *hierarchy, uint64_t line)
{
    for (unsigned i = 0; i < hierarchy->rivals->len; i++) {
        if (store_find(&((const struct cache *)hierarchy->rivals->pdata[i])->store, line))
            return true;
    }
    return false;
}

HOT_BODY bool is_shared_below(const struct cache *first, uint64_t line)
{
    const struct way *way =
        first->below && first->below->core ? store_find(&first->below->store, line) : NULL;
    return way && way->state.shared;
}

HOT_BODY void use_line(struct hierarchy *hierarchy, struct cache *first, uint64_t line, bool writes)
{
    struct spot spot = store_spot(&first->store, line);
    struct way *way = store_find_at(&first->store, spot);
    /* A line may still be marked as shared in the second level when no rival has it any more. */
    bool is_settled =
        way ? !(writes && way->state.shared)
            : !has_rival(hierarchy, line) && !(hierarchy->rivals->len && is_shared_below(first, line));
    bool is_shared = !is_settled && coherence_acquire(hierarchy, first, line, writes);
    if (way) {
        store_use_at(&first->store, spot, way, ++hierarchy->clock);
    } else {
        hierarchy_note_miss(hierarchy, first);
        fetch(hierarchy, first->below, line, is_shared);
        way = install(hierarchy, first, spot, is_shared);
    }
    if (writes) {
        line_state_write(&way->state, hierarchy->row);
        way->tag &= ~(uint64_t)TAG_READ_ONLY;
    }
}

HOT_BODY void descend_body(struct hierarchy *hierarchy, const struct reference *access)
{
    struct cache *first = hierarchy->core->first[side_of(access->kind)];
    struct cache *tlb = hierarchy->core->first_tlb[side_of(access->kind)];
    uint64_t address = access->address, last = address + access->size - 1;
    hierarchy->access.kind = access->kind;
    hierarchy->access.instr = access->instr;
    hierarchy->reached = hierarchy->missed = 0;
    if (tlb) {
        struct way *page = store_find(&tlb->store, address & tlb->store.line_mask);
        if (page && !((address ^ last) & tlb->store.line_mask))
            store_use(&tlb->store, page, ++hierarchy->clock);
        else
            hierarchy_translate(hierarchy, address, access->size);
    }
    for (uint64_t line = address & first->store.line_mask;; line += first->config.line_bytes) {
        use_line(hierarchy, first, line, access->kind == ACCESS_WRITE);
        if (line == (last & first->store.line_mask))
            return;
    }
}
HOT_FUNCTION(descend, (struct hierarchy *hierarchy, const struct reference *access), (hierarchy, access))

void quick_miss(struct hierarchy *hierarchy, const struct reference *access)
{
    if (hierarchy->is_ordinary && access->kind <= ACCESS_WRITE)
        descend(hierarchy, access);
    else
        hierarchy_access(hierarchy, access);
}
