/* hits.h: hits in the first level, which are nearly all accesses. A hit test asks the way predictor for a way
 * and compares its tag. If the test passes, noting the time is all that the access does. If it fails, the
 * access may still be a hit: first_level.h decides. */
#ifndef FURROW_ANALYSIS_CACHE_FAST_HITS_H
#define FURROW_ANALYSIS_CACHE_FAST_HITS_H

#include "analysis/cache/plain/hierarchy.h"

/* A first-level cache or TLB, as far as a hit needs it. */
struct hit_test {
    struct way_predictor *predictor;
    uint64_t line_mask;
    unsigned line_shift;
};

/* One side of the running core. */
struct hit_tests {
    struct hit_test cache, tlb;
    bool has_tlb;
};

enum { READ_TESTS = ~(TAG_PRESENT | TAG_READ_ONLY) };

/* By enum access_variant: the bits of a tag that must match. Only fetches, reads and normal writes can pass.
 */
static const int64_t tested_bits[] = {READ_TESTS, READ_TESTS, ~TAG_PRESENT, ~0, ~0, READ_TESTS, ~0, ~0,
                                      ~0,         ~0,         ~0,           ~0, ~0, ~0,         ~0};
_Static_assert(G_N_ELEMENTS(tested_bits) == ACCESS_VARIANTS && VARIANT_LOCKED_READ == 5,
               "a test for each variant");

/* Whether an access passes where a read would, and then does no more than that. */
static inline bool passes_as_read(const struct cache_job *job, unsigned variant)
{
    return variant_kind(variant) == ACCESS_READ || (variant_kind(variant) == ACCESS_PREFETCH &&
                                                    job->config.software_prefetch && !variant_owns(variant));
}

/* The first byte chooses the bucket and the last byte is compared with the tag, so an access that straddles
 * lines fails. Returns where the way's time is kept. */
HOT_BODY uint64_t *predict_way(const struct hit_test test, uint64_t address, uint64_t last, unsigned kind,
                               bool *passes)
{
    size_t twice = test.predictor->buckets[address >> test.line_shift & (PREDICTOR_BUCKETS - 1)];
    const struct way *way = (const struct way *)((const uint64_t *)test.predictor->ways + twice);
    *passes = !((way->tag ^ (last & test.line_mask)) & (uint64_t)tested_bits[kind]);
    return (uint64_t *)((uint32_t *)test.predictor->used + twice);
}

/* If the access passes the TLB's test, or there is no TLB, notes the time and returns true. */
HOT_BODY bool try_tlb_hit(const struct hit_tests tests, uint64_t address, uint64_t last, uint64_t now)
{
    bool passes = true;
    uint64_t *used = tests.has_tlb ? predict_way(tests.tlb, address, last, ACCESS_READ, &passes) : NULL;
    if (used && G_LIKELY(passes))
        *used = now;
    return passes;
}

/* Likewise for the cache and the TLB at once. */
HOT_BODY bool try_hit(const struct hit_tests tests, uint64_t address, uint32_t size_bytes, unsigned kind,
                      uint64_t now)
{
    bool passes = false;
    uint64_t last = address + size_bytes - 1, *used = predict_way(tests.cache, address, last, kind, &passes);
    if (G_UNLIKELY(!passes || !try_tlb_hit(tests, address, last, now)))
        return false;
    *used = now;
    return true;
}

/* Tries accesses from `i` to `end` for as long as they pass, and returns where it stopped. Without
 * `data`, which has their sizes and kinds, they are fetches of a byte. */
HOT_BODY size_t pass_hits(const struct hit_tests tests, const uint64_t *address,
                          const struct access_columns *data, uint64_t space, uint64_t *clock, size_t i,
                          size_t end)
{
    const uint32_t *size = data ? data->size : NULL;
    const uint8_t *kind = !data ? NULL : data->variant ? data->variant : data->kind;
    uint64_t origin = *clock + 1 - i;
    while (i < end &&
           try_hit(tests, address[i] ^ space, data ? size[i] : 1, data ? kind[i] : ACCESS_FETCH, origin + i))
        i++;
    *clock = origin + i;
    return i;
}

static inline bool has_standard_sizes(const struct hit_tests *tests)
{
    return tests->cache.line_shift == STANDARD_LINE_SHIFT &&
           (!tests->has_tlb || tests->tlb.line_shift == STANDARD_PAGE_SHIFT);
}

/* The same tests, with the standard sizes as constants, so that a loop fits in the registers. */
HOT_BODY struct hit_tests with_standard_sizes(const struct hit_tests *tests, bool has_tlb)
{
    return (struct hit_tests){
        {tests->cache.predictor, UINT64_MAX << STANDARD_LINE_SHIFT, STANDARD_LINE_SHIFT},
        {tests->tlb.predictor, UINT64_MAX << STANDARD_PAGE_SHIFT, STANDARD_PAGE_SHIFT},
        has_tlb};
}

#endif
