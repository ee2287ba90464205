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
    struct way *way = store_find(&first->store, line);
    /* A line may still be marked as shared in the second level when no rival has it any more. */
    bool is_settled =
        way ? !(writes && way->state.shared)
            : !has_rival(hierarchy, line) && !(hierarchy->rivals->len && is_shared_below(first, line));
    bool is_shared = !is_settled && coherence_acquire(hierarchy, first, line, writes);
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

HOT_BODY void descend(struct hierarchy *hierarchy, const struct reference *access)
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

void quick_miss(struct hierarchy *hierarchy, const struct reference *access)
{
    if (hierarchy->is_ordinary && access->kind <= ACCESS_WRITE)
        descend(hierarchy, access);
    else
        hierarchy_access(hierarchy, access);
}
