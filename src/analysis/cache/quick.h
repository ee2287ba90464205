/* quick.h: the short cuts for hits in the first level, which are nearly all accesses. Private to this folder.
 * They leave the hierarchy as hierarchy_access would. */
#ifndef FURROW_ANALYSIS_CACHE_QUICK_H
#define FURROW_ANALYSIS_CACHE_QUICK_H

#include "analysis/cache/miss.h"

/* A first-level cache or TLB, as far as a hit needs it. */
struct gate {
    struct way *const *buckets;
    uint64_t line_mask;
    unsigned line_shift;
};

/* One side of the running core. */
struct gates {
    struct gate cache, tlb;
    bool skips_tlb; /* Only ever a constant, so that it costs no test. */
};

struct quick {
    struct gates gates[SIDES];
    bool splits;         /* Nothing that data accesses do can change what a fetch finds in the first level. */
    bool has_usual_data; /* See play_range. */
    GPtrArray *plans;    /* By a block's id: the lines and pages that its instructions lie in. */
    /* Stand-ins, for a side that is not modelled and for one whose hits take work. */
    struct way always, never, *always_buckets[2], *never_buckets[2];
};

void quick_init(struct quick *quick, const struct cache_job *job);
void quick_clear(struct quick *quick);
/* Call it when the running core changes. */
void quick_enter(struct quick *quick, const struct hierarchy *hierarchy);

/* The bucket is for the first byte and the tag is held against the last, which turns a straddling access
 * away.
 */
static inline struct way *gate_way(const struct gate *gate, uint64_t address, uint64_t last,
                                   uint64_t *mismatch)
{
    struct way *way = gate->buckets[address >> gate->line_shift & (GATE_BUCKETS - 1)];
    *mismatch = way->tag ^ (last & gate->line_mask);
    return way;
}

/* If the access is a plain hit, notes the time and returns true. */
static inline bool quick_hit(const struct gates *gates, uint64_t address, uint32_t size_bytes, unsigned kind,
                             uint64_t now)
{
    /* What each kind can live with in a tag. Prefetches and flushes never pass. */
    static const int64_t tested[ACCESS_KINDS] = {~(TAG_PRESENT | TAG_READ_ONLY),
                                                 ~(TAG_PRESENT | TAG_READ_ONLY), ~TAG_PRESENT, ~0, ~0};
    uint64_t last = address + size_bytes - 1, line_mismatch, page_mismatch = 0;
    struct way *line = gate_way(&gates->cache, address, last, &line_mismatch);
    struct way *page = gates->skips_tlb ? line : gate_way(&gates->tlb, address, last, &page_mismatch);
    if (G_UNLIKELY(line_mismatch & (uint64_t)tested[kind] || page_mismatch & (uint64_t)tested[ACCESS_READ]))
        return false;
    line->used = page->used = now;
    return true;
}

/* Who is charged for what does not simply hit. */
struct charges {
    const uint32_t *access_rows; /* NULL if all is for the row that is being charged. */
    uint32_t fetch_row;
    struct cache_rows *code_rows; /* Unless NULL, it gives the rows of fetches. */
};

/* False if the piece must be played an access at a time. */
bool quick_can_play(const struct quick *quick, const struct piece *piece);
/* Plays the running piece, and returns how many of its accesses neither read nor write. */
size_t quick_play(struct quick *quick, struct hierarchy *hierarchy, const struct charges *charges);

#endif
