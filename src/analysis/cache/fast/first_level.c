#include "analysis/cache/fast/first_level.h"

static bool has_usual_sets(const struct level_config *config)
{
    uint64_t sets = config->lines / config->ways;
    return config->ways <= ORDERED_WAYS && config->line_bytes == 1 << USUAL_LINE_SHIFT &&
           (sets & (sets - 1)) == 0;
}

static bool is_gated_lru(const struct level_config *config)
{
    return config->lines <= GATED_LINES && config->replacement == REPLACE_LRU;
}

bool usual_suits(const struct cache_job *job, enum side side)
{
    const struct level_config *levels = job->config.levels;
    const struct level_config *cache = &levels[LEVEL_L1I + side], *tlb = &levels[LEVEL_ITLB + side];
    return !job->on_memory && is_gated_lru(cache) && has_usual_sets(cache) && cache->lines > cache->ways &&
           (tlb->lines ? is_gated_lru(tlb) && tlb->line_bytes == 1 << USUAL_PAGE_SHIFT
                       : !levels[LEVEL_STLB].lines);
}

static struct set_marks marks_of(const struct cache *cache)
{
    return (struct set_marks){cache->store.index, cache->store.set_count - 1};
}

void usual_enter(struct usual *usual, const struct hierarchy *hierarchy, enum side side)
{
    struct cache *cache = usual->cache = hierarchy->core->first[side];
    const GPtrArray *rivals = hierarchy->rivals;
    usual->own = marks_of(cache);
    usual->way_count = cache->store.way_count;
    /* A second level remembers sharing. */
    usual->may_hide_sharing =
        rivals->len > GLANCED_RIVALS || (rivals->len && hierarchy->core->levels[LEVEL_L2]);
    for (unsigned i = 0; !usual->may_hide_sharing && i < rivals->len; i++) {
        const struct cache *rival = rivals->pdata[i];
        usual->rivals[i] = marks_of(rival);
        usual->may_hide_sharing = !has_usual_sets(&rival->config);
    }
    usual->rival_count = usual->may_hide_sharing ? 0 : rivals->len;
}

HOT_BODY void use_lines_body(struct hierarchy *hierarchy, const struct usual *usual, uint64_t address,
                             uint64_t last, enum access_kind kind)
{
    const uint64_t line_mask = UINT64_MAX << USUAL_LINE_SHIFT;
    bool has_missed = false;
    for (uint64_t line = address & line_mask;; line -= line_mask) {
        has_missed |= usual_use_line(hierarchy, usual, line, kind, has_missed, usual->way_count);
        if (line == (last & line_mask))
            return;
    }
}
HOT_FUNCTION(use_lines,
             (struct hierarchy * hierarchy, const struct usual *usual, uint64_t address, uint64_t last,
              enum access_kind kind),
             (hierarchy, usual, address, last, kind))

void usual_access(struct hierarchy *hierarchy, const struct usual *usual, uint64_t address,
                  uint32_t size_bytes, enum access_kind kind)
{
    uint64_t last = address + size_bytes - 1;
    if (!gate_translate(usual->gates, address, last, ++hierarchy->clock))
        miss_translate(hierarchy, address, size_bytes, kind);
    use_lines(hierarchy, usual, address, last, kind);
}
