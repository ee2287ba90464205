/* hits.h: hits in the first level, which are nearly all accesses. Private to this folder. */
#ifndef FURROW_ANALYSIS_CACHE_FAST_HITS_H
#define FURROW_ANALYSIS_CACHE_FAST_HITS_H

#include "analysis/cache/plain/hierarchy.h"

enum { USUAL_LINE_SHIFT = 6, USUAL_PAGE_SHIFT = 12 };

/* A first-level cache or TLB, as far as a hit needs it. */
struct gate {
    struct gate_table *table;
    uint64_t line_mask;
    unsigned line_shift;
};

/* One side of the running core. */
struct gates {
    struct gate cache, tlb;
    bool has_tlb;
};

enum { READ_TESTS = ~(TAG_PRESENT | TAG_READ_ONLY) };

/* What each enum access_variant can live with in a tag. Only fetches, reads and plain writes ever pass. */
static const int64_t gate_tested[] = {READ_TESTS, READ_TESTS, ~TAG_PRESENT, ~0, ~0, READ_TESTS, ~0, ~0,
                                      ~0,         ~0,         ~0,           ~0, ~0, ~0,         ~0};
_Static_assert(G_N_ELEMENTS(gate_tested) == ACCESS_VARIANTS && VARIANT_LOCKED_READ == 5,
               "a test for each variant");

/* Whether an access passes where a read would, and then does no more than that. */
static inline bool passes_as_read(const struct cache_job *job, unsigned variant)
{
    return variant_kind(variant) == ACCESS_READ || (variant_kind(variant) == ACCESS_PREFETCH &&
                                                    job->config.software_prefetch && !variant_owns(variant));
}

/* The bucket is for the first byte and the tag is held against the last, which turns a straddling access
 * away. Returns where the time belongs. */
HOT_BODY uint64_t *gate_try(const struct gate gate, uint64_t address, uint64_t last, unsigned kind,
                            bool *passes)
{
    size_t twice = gate.table->buckets[address >> gate.line_shift & (GATE_BUCKETS - 1)];
    const struct way *way = (const struct way *)((const uint64_t *)gate.table->ways + twice);
    *passes = !((way->tag ^ (last & gate.line_mask)) & (uint64_t)gate_tested[kind]);
    return (uint64_t *)((uint32_t *)gate.table->used + twice);
}

/* If the access is a plain hit in the TLB, or there is none, notes the time and returns true. */
HOT_BODY bool gate_translate(const struct gates gates, uint64_t address, uint64_t last, uint64_t now)
{
    bool passes = true;
    uint64_t *used = gates.has_tlb ? gate_try(gates.tlb, address, last, ACCESS_READ, &passes) : NULL;
    if (used && G_LIKELY(passes))
        *used = now;
    return passes;
}

/* Likewise for the cache and the TLB at once. */
HOT_BODY bool gate_hit(const struct gates gates, uint64_t address, uint32_t size_bytes, unsigned kind,
                       uint64_t now)
{
    bool passes = false;
    uint64_t last = address + size_bytes - 1, *used = gate_try(gates.cache, address, last, kind, &passes);
    if (G_UNLIKELY(!passes || !gate_translate(gates, address, last, now)))
        return false;
    *used = now;
    return true;
}

/* Tries accesses from `i` to `end` for as long as they are plain hits, and returns where it stopped. Without
 * `data`, which has their sizes and kinds, they are fetches of a byte. */
HOT_BODY size_t gate_pass_hits(const struct gates gates, const uint64_t *address,
                               const struct access_columns *data, uint64_t space, uint64_t *clock, size_t i,
                               size_t end)
{
    const uint32_t *size = data ? data->size : NULL;
    const uint8_t *kind = !data ? NULL : data->variant ? data->variant : data->kind;
    uint64_t origin = *clock + 1 - i;
    while (i < end &&
           gate_hit(gates, address[i] ^ space, data ? size[i] : 1, data ? kind[i] : ACCESS_FETCH, origin + i))
        i++;
    *clock = origin + i;
    return i;
}

static inline bool has_usual_lengths(const struct gates *gates)
{
    return gates->cache.line_shift == USUAL_LINE_SHIFT &&
           (!gates->has_tlb || gates->tlb.line_shift == USUAL_PAGE_SHIFT);
}

/* The same gates, with those lengths as constants, so that a loop fits in the registers. */
HOT_BODY struct gates as_usual_gates(const struct gates *gates, bool has_tlb)
{
    return (struct gates){{gates->cache.table, UINT64_MAX << USUAL_LINE_SHIFT, USUAL_LINE_SHIFT},
                          {gates->tlb.table, UINT64_MAX << USUAL_PAGE_SHIFT, USUAL_PAGE_SHIFT},
                          has_tlb};
}

#endif
