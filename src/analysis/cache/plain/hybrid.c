/* hybrid.c: a last level whose sets have SRAM ways first and non-volatile ways after them. Writing to the
 * latter is slow and wears them out, so a placement tries to keep lines that get written in the former. */
#include "analysis/cache/plain/hierarchy.h"

#include <string.h>

enum { MIGRATE_AT_WRITES = 2 };
/* Two-bit counters of whether an instruction's lines get written. */
enum { PREDICTION_BITS = 12, PREDICTION_FIRST = 1, PREDICTION_WRITTEN = 2, PREDICTION_MOST = 3 };

uint8_t *hybrid_new_predictions(void)
{
    return memset(g_malloc(1 << PREDICTION_BITS), PREDICTION_FIRST, 1 << PREDICTION_BITS);
}

static uint16_t signature_of(uint64_t pc)
{
    return (pc ^ pc >> PREDICTION_BITS) & ((1 << PREDICTION_BITS) - 1);
}

static uint32_t sram_ways(const struct cache *cache)
{
    return (uint32_t)(cache->config.ways - cache->config.nvm_ways);
}

static enum hybrid_part part_of(const struct cache *cache, const struct way *way)
{
    return (size_t)(way - cache->store.ways) % cache->store.way_count < sram_ways(cache) ? PART_SRAM
                                                                                         : PART_NVM;
}

static struct way *victim_in(struct cache *cache, uint64_t line, enum hybrid_part part)
{
    struct way *set = store_lookup(&cache->store, FORM_ANY, line).ways;
    if (part == PART_SRAM)
        return store_victim_among(&cache->store, set, sram_ways(cache));
    return store_victim_among(&cache->store, set + sram_ways(cache), (uint32_t)cache->config.nvm_ways);
}

struct way *hybrid_victim(struct hierarchy *hierarchy, struct cache *cache, uint64_t line, bool for_write)
{
    if (cache->config.placement == PLACE_LRU)
        return store_victim(&cache->store, line);
    if (cache->write_predictions)
        for_write = cache->write_predictions[signature_of(hierarchy->access.pc)] >= PREDICTION_WRITTEN;
    return victim_in(cache, line, for_write ? PART_SRAM : PART_NVM);
}

void hybrid_evicted(struct cache *cache, const struct way *way)
{
    const struct line_state *state = &way->state;
    if (cache->write_predictions && !state->was_written && cache->write_predictions[state->signature] > 0)
        cache->write_predictions[state->signature]--;
}

void hybrid_filled(struct hierarchy *hierarchy, struct cache *cache, struct way *way)
{
    struct part_counts *part = &hierarchy_totals(hierarchy, hierarchy->row)->parts[part_of(cache, way)];
    part->fills++;
    part->writes++;
    way->state.signature = signature_of(hierarchy->access.pc);
}

void hybrid_read(struct hierarchy *hierarchy, struct cache *cache, const struct way *way, uint32_t row)
{
    hierarchy_totals(hierarchy, row)->parts[part_of(cache, way)].reads++;
}

static void count_move(struct part_counts *from, struct part_counts *to)
{
    from->reads++;
    to->writes++;
    to->migrations++;
}

/* The line trades places with the one that the SRAM ways would give up next. */
static struct way *migrate(struct cache *cache, struct way *way, struct part_counts parts[PARTS])
{
    struct way *target = victim_in(cache, way_line(way), PART_SRAM);
    count_move(&parts[PART_NVM], &parts[PART_SRAM]);
    if (target->tag)
        count_move(&parts[PART_SRAM], &parts[PART_NVM]);
    store_swap(&cache->store, way, target);
    way->state.nvm_writes = 0;
    return target;
}

void hybrid_write(struct hierarchy *hierarchy, struct cache *cache, struct way *way, uint32_t row)
{
    struct part_counts *parts = hierarchy_totals(hierarchy, row)->parts;
    struct line_state *state = &way->state;
    if (cache->write_predictions && !state->was_written &&
        cache->write_predictions[state->signature] < PREDICTION_MOST)
        cache->write_predictions[state->signature]++;
    state->was_written = true;
    bool may_move = cache->config.placement != PLACE_LRU && !cache->is_evicting;
    if (may_move && part_of(cache, way) == PART_NVM && ++state->nvm_writes == MIGRATE_AT_WRITES)
        way = migrate(cache, way, parts);
    parts[part_of(cache, way)].writes++;
}
