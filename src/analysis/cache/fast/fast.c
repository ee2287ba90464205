#include "analysis/cache/fast/fast.h"

#include <string.h>

static struct gate_table *new_stand_in(uint64_t tag)
{
    struct gate_table *table = g_new0(struct gate_table, 1);
    table->ways[0].tag = tag;
    return table;
}

void quick_init(struct quick *quick, struct hierarchy *hierarchy)
{
    const struct level_config *levels = hierarchy->job.config.levels;
    *quick = (struct quick){
        .hierarchy = hierarchy,
        .splits = !hierarchy->job.plain && levels[LEVEL_L2].inclusion != INCLUSIVE &&
                  levels[LEVEL_LLC].inclusion != INCLUSIVE,
        .always = new_stand_in(TAG_PRESENT),
        .never = new_stand_in(TAG_UNUSED),
        .plans = g_ptr_array_new(),
        .slabs = g_ptr_array_new_with_free_func(g_aligned_free),
    };
    for (enum side side = 0; side < SIDES; side++)
        quick->is_usual[side] = hierarchy->is_ordinary && usual_suits(&hierarchy->job, side);
}

void quick_clear(struct quick *quick)
{
    g_free(quick->always);
    g_free(quick->never);
    g_ptr_array_unref(quick->plans);
    g_ptr_array_unref(quick->slabs);
}

static struct gate gate_of(const struct quick *quick, const struct cache *cache)
{
    if (!cache || !cache->store.gate || cache->classifier || cache->strides)
        return (struct gate){cache ? quick->never : quick->always, 0, 0};
    return (struct gate){cache->store.gate, cache->store.line_mask, cache->store.line_shift};
}

void quick_enter(struct quick *quick)
{
    const struct core *core = quick->hierarchy->core;
    for (enum side side = 0; side < SIDES; side++) {
        const struct cache *tlb = core->first_tlb[side];
        quick->sides[side].gates =
            (struct gates){gate_of(quick, core->first[side]), gate_of(quick, tlb), tlb != NULL};
        if (quick->is_usual[side])
            usual_enter(&quick->sides[side], quick->hierarchy, side);
    }
    const struct gates *fetch = &quick->sides[SIDE_FETCH].gates;
    quick->splits &= fetch->cache.table != quick->never && fetch->tlb.table != quick->never;
}

/* Of a data access that is no plain hit. */
HOT_BODY void play_slowly_body(struct quick *quick, size_t index)
{
    struct hierarchy *hierarchy = quick->hierarchy;
    const struct batch *batch = hierarchy->batch;
    uint64_t address = batch->accesses.address[index] ^ batch_space_bits(batch);
    if (quick->charges.access_rows)
        hierarchy_charge(hierarchy, quick->charges.access_rows[index], hierarchy->is_warmup);
    unsigned variant = (batch->accesses.variant ? batch->accesses.variant : batch->accesses.kind)[index];
    if (G_UNLIKELY(variant > ACCESS_WRITE)) {
        quick->others += batch->accesses.kind[index] > ACCESS_WRITE;
        if (batch->accesses.kind[index] == ACCESS_PREFETCH && passes_as_read(&hierarchy->job, variant) &&
            gate_hit(quick->sides[SIDE_DATA].gates, address, 1, ACCESS_READ, ++hierarchy->clock))
            return;
    }
    if (quick->is_usual[SIDE_DATA]) {
        usual_miss(hierarchy, &quick->sides[SIDE_DATA], address, batch->accesses.size[index], variant);
        return;
    }
    struct reference access = batch_access(batch, index);
    access.address = address;
    miss_access(hierarchy, &access);
}
HOT_FUNCTION(play_slowly, (struct quick * quick, size_t index), (quick, index))

HOT_BODY void play_range(struct quick *quick, size_t end, const struct gates gates)
{
    struct hierarchy *hierarchy = quick->hierarchy;
    const struct batch *batch = hierarchy->batch;
    uint64_t space = batch_space_bits(batch);
    for (size_t i = quick->next_access; (i = gate_pass_hits(gates, batch->accesses.address, &batch->accesses,
                                                            space, &hierarchy->clock, i, end)) < end;
         i++)
        play_slowly(quick, i);
    quick->next_access = end;
}

HOT_BODY void play_data_body(struct quick *quick, size_t end)
{
    const struct gates *gates = &quick->sides[SIDE_DATA].gates;
    if (!has_usual_lengths(gates))
        play_range(quick, end, *gates);
    else if (gates->has_tlb)
        play_range(quick, end, as_usual_gates(gates, true));
    else
        play_range(quick, end, as_usual_gates(gates, false));
}
HOT_FUNCTION(play_data, (struct quick * quick, size_t end), (quick, end))

void quick_catch_up(struct quick *quick, uint64_t instr)
{
    const struct batch *batch = quick->hierarchy->batch;
    size_t end = accesses_before(batch->accesses.instr, quick->next_access, batch->accesses.count, instr);
    if (end > quick->next_access)
        play_data(quick, end);
}

bool quick_can_play(const struct quick *quick, const struct batch *batch)
{
    return quick->splits &&
           !(batch->accesses.count && memchr(batch->accesses.kind, ACCESS_FLUSH, batch->accesses.count));
}

size_t quick_play(struct quick *quick, const struct charges *charges)
{
    quick->charges = *charges;
    quick->next_access = quick->others = 0;
    fetches_play(quick);
    play_data(quick, quick->hierarchy->batch->accesses.count);
    return quick->others;
}
