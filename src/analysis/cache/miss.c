#include "analysis/cache/miss.h"

/* The levels below the first, of which there may be none, one or two. */
struct descent {
    struct hierarchy *hierarchy;
    unsigned depth;
    enum level levels[2];
    struct store *stores[2];
    uint64_t clock;
    unsigned reached, missed; /* A bit for each depth: each counts an access once. */
};

/* `from` is the level that gives the line up, and `depth` the one below that. */
HOT_BODY void write_back(struct descent *descent, enum level from, unsigned depth, uint64_t line,
                         uint32_t writer)
{
    struct hierarchy *hierarchy = descent->hierarchy;
    struct level_counts *counts = hierarchy_counts(hierarchy, writer);
    counts[from].writebacks++;
#pragma GCC unroll 2
    for (; depth < descent->depth; depth++) {
        struct way *way = store_find(descent->stores[depth], line);
        if (way) {
            line_state_write(&way->state, writer);
            return;
        }
        counts[descent->levels[depth]].writebacks++;
    }
    hierarchy_reach_memory(hierarchy, line, hierarchy->coherence_bytes, true, writer);
}

/* Whether the level had the line. */
HOT_BODY bool look_up(struct descent *descent, unsigned depth, struct spot spot, const struct demand *demand,
                      struct level_counts *counts)
{
    struct way *way = store_find_at(descent->stores[depth], spot);
    counts[descent->levels[depth]].accesses[demand->kind] += !(descent->reached >> depth & 1);
    descent->reached |= 1U << depth;
    if (way) {
        store_use_at(descent->stores[depth], spot, way, ++descent->clock);
        return true;
    }
    counts[descent->levels[depth]].misses[demand->kind] += !(descent->missed >> depth & 1);
    descent->missed |= 1U << depth;
    return false;
}

HOT_BODY void install(struct descent *descent, unsigned depth, struct spot spot, const struct demand *demand,
                      struct level_counts *counts)
{
    struct way *way = store_victim_at(descent->stores[depth], spot);
    if (way->state.dirty)
        write_back(descent, descent->levels[depth], depth + 1, way_line(way), way->state.writer);
    store_put_at(descent->stores[depth], spot, way, ++descent->clock);
    way->state = (struct line_state){.shared = demand->is_shared};
    counts[descent->levels[depth]].fills++;
}

HOT_BODY void fetch(struct descent *descent, const struct demand *demand, struct level_counts *counts)
{
    struct spot upper = {0}, lower = {0};
    if (descent->depth > 0 &&
        look_up(descent, 0, upper = store_spot(descent->stores[0], demand->line), demand, counts))
        return;
    if (descent->depth < 2 ||
        !look_up(descent, 1, lower = store_spot(descent->stores[1], demand->line), demand, counts)) {
        hierarchy_reach_memory(descent->hierarchy, demand->line, descent->hierarchy->coherence_bytes, false,
                               demand->row);
        if (descent->depth == 2)
            install(descent, 1, lower, demand, counts);
    }
    if (descent->depth > 0)
        install(descent, 0, upper, demand, counts);
}

HOT_BODY void play_demands(struct descent descent)
{
    struct hierarchy *hierarchy = descent.hierarchy;
    const struct demand *end = hierarchy->demands + hierarchy->demand_count;
    descent.reached = hierarchy->lower_reached;
    descent.missed = hierarchy->lower_missed;
    for (const struct demand *demand = hierarchy->demands; demand < end; demand++) {
        struct level_counts *counts = hierarchy_counts(hierarchy, demand->row);
        enum level first = demand->kind == ACCESS_FETCH ? LEVEL_L1I : LEVEL_L1D;
        descent.reached &= -(unsigned)demand->goes_on;
        descent.missed &= -(unsigned)demand->goes_on;
        counts[first].misses[demand->kind] += !demand->goes_on;
        counts[first].fills++;
        fetch(&descent, demand, counts);
        if (demand->evicts_dirty)
            write_back(&descent, first, 0, demand->evicted, demand->writer);
    }
    hierarchy->lower_reached = descent.reached;
    hierarchy->lower_missed = descent.missed;
    hierarchy->clock = descent.clock;
    hierarchy->demand_count = 0;
}

/* What an ordered store does not have, as constants. */
HOT_BODY struct store as_ordered(const struct store *store)
{
    if (!store->index)
        __builtin_unreachable();
    return (struct store){.ways = store->ways,
                          .index = store->index,
                          .line_mask = store->line_mask,
                          .line_shift = store->line_shift,
                          .index_words = index_words_for(ORDERED_WAYS),
                          .set_count = store->set_count,
                          .way_count = store->way_count,
                          .sets_are_masked = store->sets_are_masked,
                          .is_ordered = true};
}

HOT_BODY void settle_body(struct hierarchy *hierarchy)
{
    struct descent descent = {hierarchy, .clock = hierarchy->clock};
    bool all_ordered = true;
    for (struct cache *cache = hierarchy->core->first[SIDE_DATA]->below; cache; cache = cache->below) {
        descent.levels[descent.depth] = cache->level;
        descent.stores[descent.depth++] = &cache->store;
        all_ordered &= cache->store.is_ordered;
    }
    if (!all_ordered || descent.depth == 0) {
        play_demands(descent);
        return;
    }
    struct store upper = as_ordered(descent.stores[0]), lower = as_ordered(descent.stores[descent.depth - 1]);
    for (size_t i = 0; i < hierarchy->demand_count; i++) {
        store_prefetch(&lower, hierarchy->demands[i].line);
        if (descent.depth == 2)
            store_prefetch(&upper, hierarchy->demands[i].line);
    }
    if (descent.depth == 1)
        play_demands((struct descent){hierarchy, 1, {descent.levels[0]}, {&upper}, .clock = descent.clock});
    else
        play_demands(
            (struct descent){hierarchy, 2, {LEVEL_L2, LEVEL_LLC}, {&upper, &lower}, .clock = descent.clock});
}
HOT_FUNCTION(settle, (struct hierarchy * hierarchy), (hierarchy))

void miss_settle(struct hierarchy *hierarchy)
{
    if (hierarchy->demand_count)
        settle(hierarchy);
}

bool miss_acquire(struct hierarchy *hierarchy, struct cache *first, uint64_t line, bool writes)
{
    miss_settle(hierarchy);
    return coherence_acquire(hierarchy, first, line, writes);
}

HOT_BODY void descend_body(struct hierarchy *hierarchy, const struct reference *access)
{
    struct cache *first = hierarchy->core->first[side_of(access->kind)];
    struct cache *tlb = hierarchy->core->first_tlb[side_of(access->kind)];
    uint64_t address = access->address, last = address + access->size - 1;
    hierarchy->access.instr = access->instr;
    struct way *page = tlb ? store_find(&tlb->store, address & tlb->store.line_mask) : NULL;
    if (page && !((address ^ last) & tlb->store.line_mask)) {
        store_use(&tlb->store, page, ++hierarchy->clock);
    } else if (tlb) {
        hierarchy->access.kind = access->kind;
        hierarchy->reached = hierarchy->missed = 0;
        hierarchy_translate(hierarchy, address, access->size);
    }
    if (is_usual_first(&first->store)) {
        struct store store = as_usual_first(&first->store);
        miss_use_lines(hierarchy, first, &store, address, access->size, access->kind);
    } else {
        miss_use_lines(hierarchy, first, &first->store, address, access->size, access->kind);
    }
}
HOT_FUNCTION(descend, (struct hierarchy * hierarchy, const struct reference *access), (hierarchy, access))

void miss_access(struct hierarchy *hierarchy, const struct reference *access)
{
    if (hierarchy->is_ordinary && access->kind <= ACCESS_WRITE) {
        descend(hierarchy, access);
    } else {
        miss_settle(hierarchy);
        hierarchy_access(hierarchy, access);
    }
}
