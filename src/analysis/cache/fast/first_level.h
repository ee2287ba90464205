/* first_level.h: what miss.c does for a first level, for a *usual* one: a gated cache with LRU, lines of 64
 * bytes and two or more narrow sets, a power of two. A miss follows a mispredicted branch, so the host waits
 * for every load that depends on another; hence all that it needs is gathered beforehand. Private to this
 * folder.
 */
#ifndef FURROW_ANALYSIS_CACHE_FAST_FIRST_LEVEL_H
#define FURROW_ANALYSIS_CACHE_FAST_FIRST_LEVEL_H

#include "analysis/cache/fast/hits.h"
#include "analysis/cache/fast/miss_queue.h"

enum { USUAL_WAYS = 8, GLANCED_RIVALS = 6 };

struct set_marks {
    uint64_t *index;
    uint64_t set_mask;
};

/* One side of the running core. */
struct usual {
    struct gates gates;
    struct set_marks own, rivals[GLANCED_RIVALS];
    unsigned rival_count;
    bool may_hide_sharing; /* There are rivals, and those marks do not tell all. */
    uint32_t way_count;
    struct cache *cache;
};

bool usual_suits(const struct cache_job *job, enum side side);
void usual_enter(struct usual *usual, const struct hierarchy *hierarchy, enum side side);

/* miss_access for a plain fetch, read or write of private memory. The address is flat. */
void usual_access(struct hierarchy *hierarchy, const struct usual *usual, uint64_t address,
                  uint32_t size_bytes, enum access_kind kind);

HOT_BODY uint64_t *index_of_set(struct set_marks marks, uint64_t line)
{
    return marks.index + (line >> USUAL_LINE_SHIFT & marks.set_mask) * index_words_for(ORDERED_WAYS);
}

HOT_BODY bool rivals_may_have(const struct usual *usual, struct spot spot)
{
    unsigned found = usual->may_hide_sharing;
    for (unsigned i = 0; i < usual->rival_count; i++) {
        spot.index = index_of_set(usual->rivals[i], spot.line);
        found |= spot_candidates(spot, 1);
    }
    return found;
}

HOT_BODY size_t usual_least_recent(const uint64_t *used, uint32_t way_count)
{
    if (!__builtin_constant_p(way_count) || way_count != USUAL_WAYS)
        return least_recent(used, way_count);
    uint64_t least[USUAL_WAYS / 2];
#pragma GCC unroll 4
    for (size_t i = 0; i < USUAL_WAYS; i += 2) {
        least[i / 2] = MIN(used[i] * USUAL_WAYS + i, used[i + 1] * USUAL_WAYS + i + 1);
        __asm__("" : "+r"(least[i / 2])); /* Or the compiler would make one long chain of the tree. */
    }
    return MIN(MIN(least[0], least[1]), MIN(least[2], least[3])) % USUAL_WAYS;
}

/* Returns whether the line was absent. `goes_on` is as in a demand. */
HOT_BODY bool usual_use_line(struct hierarchy *hierarchy, const struct usual *usual, uint64_t line,
                             enum access_kind kind, bool goes_on, uint32_t way_count)
{
    struct gate_table *table = usual->gates.cache.table;
    size_t first = GATE_LEAD + (line >> USUAL_LINE_SHIFT & usual->own.set_mask) * way_count;
    struct spot spot = {line, table->ways + first, index_of_set(usual->own, line),
                        mark_of(line >> USUAL_LINE_SHIFT)};
    struct way *way = spot_find(spot, 1);
    bool writes = kind == ACCESS_WRITE, is_absent = !way, is_shared = false;
    if (G_UNLIKELY(way ? writes && way->state.shared && hierarchy->rivals->len
                       : rivals_may_have(usual, spot) && miss_may_be_shared(hierarchy, usual->cache, line)))
        is_shared = miss_acquire(hierarchy, usual->cache, line, writes);
    size_t place =
        is_absent ? first + usual_least_recent(table->used + first, way_count) : (size_t)(way - table->ways);
    way = &table->ways[place];
    if (is_absent) {
        *miss_next_demand(hierarchy) =
            (struct demand){miss_line(hierarchy, line, kind), *way, hierarchy->row, kind, goes_on, is_shared};
        table->buckets[way->tag >> USUAL_LINE_SHIFT & (GATE_BUCKETS - 1)] = 0;
        *way = (struct way){line | TAG_PRESENT | (writes ? 0 : TAG_READ_ONLY),
                            {hierarchy->row, .dirty = writes, .shared = is_shared}};
        spot_mark(spot, way);
    } else {
        way_note_demand(way, &hierarchy->counts[LEVEL_L1D]);
    }
    if (!is_absent && writes) {
        line_state_write(&way->state, hierarchy->row);
        way->tag &= ~(uint64_t)TAG_READ_ONLY;
    }
    table->used[place] = ++hierarchy->clock;
    table->buckets[line >> USUAL_LINE_SHIFT & (GATE_BUCKETS - 1)] = (uint16_t)(2 * place);
    if (is_absent)
        miss_queue(hierarchy);
    return is_absent;
}

/* miss_access, with its commonest cases in line: one line or two, and a hit in the TLB. */
HOT_BODY void usual_miss(struct hierarchy *hierarchy, const struct usual *usual, uint64_t address,
                         uint32_t size_bytes, unsigned variant)
{
    if (G_UNLIKELY(variant > ACCESS_WRITE || hierarchy->views) &&
        miss_unusual(hierarchy, address, size_bytes, variant))
        return;
    enum access_kind kind = (enum access_kind)variant;
    const struct gates gates = as_usual_gates(&usual->gates, usual->gates.has_tlb);
    uint64_t last = address + size_bytes - 1, now = ++hierarchy->clock;
    bool is_simple = usual->way_count == USUAL_WAYS && gate_translate(gates, address, last, now);
    if (is_simple && (address ^ last) & gates.cache.line_mask)
        is_simple = size_bytes <= -gates.cache.line_mask &&
                    gate_hit(as_usual_gates(&gates, false), address, 1, kind, now);
    if (G_LIKELY(is_simple))
        usual_use_line(hierarchy, usual, last & gates.cache.line_mask, kind, false, USUAL_WAYS);
    else
        usual_access(hierarchy, usual, address, size_bytes, kind);
}

#endif
