#include "analysis/cache/fast/miss_queue.h"

enum { PREFETCH_DEMANDS = 16 };

/* The levels below the first, of which there may be none, one or two. */
struct descent {
    struct hierarchy *hierarchy;
    bool is_ordered; /* All of them are. */
    unsigned depth;
    enum level levels[2];
    struct store *stores[2];
    uint64_t clock;
    unsigned reached, missed; /* A bit for each depth: each counts an access once. */
};

HOT_BODY struct way *find(const struct descent *descent, unsigned depth, struct spot spot)
{
    return descent->is_ordered ? spot_find(spot, 1) : store_find_at(descent->stores[depth], spot);
}

HOT_BODY struct spot spot_at(const struct descent *descent, unsigned depth, uint64_t line)
{
    return descent->is_ordered ? ordered_spot(descent->stores[depth], line)
                               : store_spot(descent->stores[depth], line);
}

/* `from` is the level that gives the line up, and `depth` the one below that. */
HOT_BODY void write_back(struct descent *descent, enum level from, unsigned depth, uint64_t line,
                         uint32_t writer)
{
    struct hierarchy *hierarchy = descent->hierarchy;
    struct level_counts *counts = hierarchy_counts(hierarchy, writer);
    counts[from].writebacks++;
#pragma GCC unroll 2
    for (; depth < descent->depth; depth++) {
        struct way *way = find(descent, depth, spot_at(descent, depth, line));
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
    struct way *way = find(descent, depth, spot);
    counts[descent->levels[depth]].accesses[demand->kind] += !(descent->reached >> depth & 1);
    descent->reached |= 1U << depth;
    if (way) {
        way_note_demand(way, &counts[descent->levels[depth]]);
        if (descent->is_ordered)
            ordered_use(spot, way);
        else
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
    struct store *store = descent->stores[depth];
    struct way *way = descent->is_ordered ? ordered_victim(store, spot) : store_victim_at(store, spot);
    if (way->state.dirty)
        write_back(descent, descent->levels[depth], depth + 1, way_line(way), way->state.writer);
    if (descent->is_ordered)
        ordered_put(spot, way);
    else
        store_put_at(store, spot, way, ++descent->clock);
    way->state = (struct line_state){.shared = demand->is_shared};
    counts[descent->levels[depth]].fills++;
}

HOT_BODY void fetch(struct descent *descent, const struct demand *demand, struct level_counts *counts)
{
    struct spot upper = {0}, lower = {0};
    if (descent->depth > 0 && look_up(descent, 0, upper = spot_at(descent, 0, demand->line), demand, counts))
        return;
    if (descent->depth < 2 ||
        !look_up(descent, 1, lower = spot_at(descent, 1, demand->line), demand, counts)) {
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
        if (descent.is_ordered && demand + PREFETCH_DEMANDS < end) {
            ordered_prefetch(descent.stores[0], demand[PREFETCH_DEMANDS].line);
            if (descent.depth == 2)
                ordered_prefetch(descent.stores[1], demand[PREFETCH_DEMANDS].line);
        }
        fetch(&descent, demand, counts);
        if (demand->evicted.state.dirty)
            write_back(&descent, first, 0, way_line(&demand->evicted), demand->evicted.state.writer);
    }
    hierarchy->lower_reached = descent.reached;
    hierarchy->lower_missed = descent.missed;
    hierarchy->clock = descent.clock;
    hierarchy->demand_count = 0;
}

HOT_BODY void play_ordered(const struct descent *descent, unsigned depth)
{
    struct hierarchy *hierarchy = descent->hierarchy;
    play_demands((struct descent){hierarchy,
                                  true,
                                  depth,
                                  {depth == 2 ? LEVEL_L2 : descent->levels[0], LEVEL_LLC},
                                  {descent->stores[0], descent->stores[1]},
                                  .clock = descent->clock});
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
    if (all_ordered && descent.depth == 1)
        play_ordered(&descent, 1);
    else if (all_ordered && descent.depth == 2)
        play_ordered(&descent, 2);
    else
        play_demands(descent);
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

/* A line may still be marked as shared in the second level when no rival has it any more. */
bool miss_may_be_shared(const struct hierarchy *hierarchy, const struct cache *first, uint64_t line)
{
    const GPtrArray *rivals = hierarchy_rivals(hierarchy, line);
    for (unsigned i = 0; i < rivals->len; i++) {
        if (store_find(&((const struct cache *)rivals->pdata[i])->store, line))
            return true;
    }
    const struct way *way =
        first->below && first->below->core ? store_find(&first->below->store, line) : NULL;
    return way && way->state.shared;
}

void miss_translate(struct hierarchy *hierarchy, uint64_t address, uint32_t size_bytes, enum access_kind kind)
{
    hierarchy->access.kind = kind;
    hierarchy->reached = hierarchy->missed = 0;
    hierarchy_translate(hierarchy, address, size_bytes);
}

/* Returns whether the line was absent. `goes_on` is as in a demand. */
HOT_BODY bool miss_use_line(struct hierarchy *hierarchy, struct cache *first, uint64_t line,
                            enum access_kind kind, bool goes_on)
{
    struct store *store = &first->store;
    struct spot spot = store_spot(store, line);
    struct way *way = store_find_at(store, spot);
    bool writes = kind == ACCESS_WRITE, is_absent = !way, is_shared = false;
    if (G_UNLIKELY(hierarchy_rivals(hierarchy, line)->len) &&
        (way ? writes && way->state.shared : miss_may_be_shared(hierarchy, first, line)))
        is_shared = miss_acquire(hierarchy, first, line, writes);
    if (way) {
        way_note_demand(way, &hierarchy->counts[first->level]);
        store_use_at(store, spot, way, ++hierarchy->clock);
    } else {
        way = store_victim_at(store, spot);
        *miss_next_demand(hierarchy) =
            (struct demand){miss_line(hierarchy, line, kind), *way, hierarchy->row, kind, goes_on, is_shared};
        store_put_at(store, spot, way, ++hierarchy->clock);
        way->state = (struct line_state){.shared = is_shared};
        miss_queue(hierarchy);
    }
    if (writes) {
        line_state_write(&way->state, hierarchy->row);
        way->tag &= ~(uint64_t)TAG_READ_ONLY;
    }
    return is_absent;
}

HOT_BODY void descend_body(struct hierarchy *hierarchy, const struct reference *access)
{
    struct cache *first = hierarchy->core->first[side_of(access->kind)];
    uint64_t address = access->address, last = address + access->size - 1;
    hierarchy->access.instr = access->instr;
    if (hierarchy->core->first_tlb[side_of(access->kind)])
        miss_translate(hierarchy, address, access->size, access->kind);
    bool has_missed = false;
    for (uint64_t mask = first->store.line_mask, line = address & mask;; line -= mask) {
        has_missed |=
            miss_use_line(hierarchy, first, hierarchy_locate(hierarchy, line), access->kind, has_missed);
        if (line == (last & mask))
            return;
    }
}
HOT_FUNCTION(descend, (struct hierarchy * hierarchy, const struct reference *access), (hierarchy, access))

bool miss_unusual(struct hierarchy *hierarchy, uint64_t address, uint32_t size_bytes, unsigned variant)
{
    uint64_t last = address + size_bytes - 1;
    if (variant <= ACCESS_WRITE && size_bytes <= VIEW_PAGE_BYTES &&
        hierarchy_locate(hierarchy, address) == address && hierarchy_locate(hierarchy, last) == last)
        return false;
    miss_access(hierarchy, &(struct reference){address, .size = size_bytes, .kind = variant_kind(variant),
                                               .variant = (uint8_t)variant});
    return true;
}

void miss_access(struct hierarchy *hierarchy, const struct reference *access)
{
    if (hierarchy->is_ordinary && access->kind <= ACCESS_WRITE && access->variant <= ACCESS_WRITE) {
        descend(hierarchy, access);
    } else {
        miss_settle(hierarchy);
        hierarchy_access(hierarchy, access);
    }
}
