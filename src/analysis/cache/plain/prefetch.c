/* prefetch.c: the hardware prefetchers. Each sees only the demands that reach its cache. */
#include "analysis/cache/plain/hierarchy.h"

enum { STRIDE_ENTRIES = 256 };

struct stride_entry {
    uint64_t pc, address;
    int64_t stride;
};

struct stride_entry *prefetch_new_strides(void)
{
    return g_new0(struct stride_entry, STRIDE_ENTRIES);
}

void prefetch_notice(struct hierarchy *hierarchy, struct cache *cache, uint64_t line, bool is_new)
{
    hierarchy->prefetching |= 1U << cache->level;
    if (is_new) {
        cache->has_new_line = true;
        cache->new_line = line;
    }
}

static void run_ahead(struct hierarchy *hierarchy, struct cache *cache, uint64_t address, int64_t step)
{
    for (uint64_t i = 1; i <= MAX(cache->config.prefetch_degree, 1); i++) {
        uint64_t ahead = address + i * (uint64_t)step;
        if ((ahead ^ address) >> SPACE_SHIFT == 0)
            hierarchy_prefetch(hierarchy, cache, ahead);
    }
}

static void follow_stride(struct hierarchy *hierarchy, struct cache *cache)
{
    const struct reference *access = &hierarchy->access;
    uint64_t pc = access->pc ^ batch_space_bits(hierarchy->batch);
    struct stride_entry *entry = &cache->strides[pc % STRIDE_ENTRIES];
    int64_t stride = entry->pc == pc ? (int64_t)(access->address - entry->address) : 0;
    if (entry->pc == pc && stride == 0)
        return; /* The write of a read-modify-write must not break the pattern. */
    int64_t line_bytes = (int64_t)cache->config.line_bytes;
    if (stride && stride == entry->stride)
        run_ahead(hierarchy, cache, access->address,
                  stride > 0 ? MAX(stride, line_bytes) : MIN(stride, -line_bytes));
    *entry = (struct stride_entry){pc, access->address, stride};
}

void prefetch_follow(struct hierarchy *hierarchy, struct cache *first)
{
    for (struct cache *cache = first; cache; cache = cache->below) {
        if (!(hierarchy->prefetching & 1U << cache->level))
            continue;
        if (cache->config.prefetcher == PREFETCH_NEXT_LINE && cache->has_new_line)
            run_ahead(hierarchy, cache, cache->new_line, (int64_t)cache->config.line_bytes);
        else if (cache->config.prefetcher == PREFETCH_STRIDE && hierarchy->access.kind != ACCESS_FETCH)
            follow_stride(hierarchy, cache);
        cache->has_new_line = false;
    }
    hierarchy->prefetching = 0;
}
