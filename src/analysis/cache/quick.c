/* quick.c: plays a piece as two streams. Fetches run ahead, a line at a time, for as long as they hit; data
 * accesses catch up before one misses. So the lower levels see both in program order. */
#include "analysis/cache/quick.h"

#include "trace/cpu.h"

#include <string.h>

/* A block enters a line or a page. The last of a plan is past every instruction. */
struct segment {
    uint64_t tag;
    uint32_t bucket;
    uint16_t is_page, instruction;
};

void quick_init(struct quick *quick, const struct cache_job *job)
{
    const struct level_config *levels = job->config.levels;
    *quick = (struct quick){
        .splits = !job->plain && levels[LEVEL_L2].inclusion != INCLUSIVE &&
                  levels[LEVEL_LLC].inclusion != INCLUSIVE,
        .plans = g_ptr_array_new_with_free_func(g_free),
        .always = {.tag = TAG_PRESENT},
        .never = {.tag = TAG_UNUSED},
        .always_buckets = {&quick->always, &quick->always},
        .never_buckets = {&quick->never, &quick->never},
    };
}

void quick_clear(struct quick *quick)
{
    g_ptr_array_unref(quick->plans);
}

static struct gate gate_of(const struct quick *quick, const struct cache *cache)
{
    if (!cache || !cache->store.gate || cache->classifier || cache->strides)
        return (struct gate){cache ? quick->never_buckets : quick->always_buckets, 0, 63};
    return (struct gate){cache->store.gate, cache->store.line_mask, cache->store.line_shift};
}

void quick_enter(struct quick *quick, const struct hierarchy *hierarchy)
{
    const struct core *core = hierarchy->core;
    quick->has_usual_data =
        hierarchy->is_ordinary && !hierarchy->job.on_memory && is_usual_first(&core->first[SIDE_DATA]->store);
    for (enum side side = 0; side < SIDES; side++)
        quick->gates[side] =
            (struct gates){gate_of(quick, core->first[side]), gate_of(quick, core->first_tlb[side]), false};
    const struct gates *fetch = &quick->gates[SIDE_FETCH];
    quick->splits &=
        fetch->cache.buckets != quick->never_buckets && fetch->tlb.buckets != quick->never_buckets;
}

static const struct segment *make_plan(struct quick *quick, const struct block *block)
{
    enum { MOST_AN_INSTRUCTION = 5 }; /* Three of the shortest lines, and two pages. */
    struct segment segments[BLOCK_MAX_INSTRUCTIONS * MOST_AN_INSTRUCTION + 1], *end = segments;
    const struct gate gates[2] = {quick->gates[SIDE_FETCH].cache, quick->gates[SIDE_FETCH].tlb};
    uint64_t latest[2] = {UINT64_MAX, UINT64_MAX};
    for (uint16_t i = 0; i < block->instruction_count; i++) {
        uint64_t pc = block->pc + (uint64_t)block->instructions[i].pc_offset;
        for (uint16_t is_page = 0; is_page < 2; is_page++) {
            const struct gate *gate = &gates[is_page];
            uint64_t line = pc & gate->line_mask,
                     last = (pc + block->instructions[i].length - 1) & gate->line_mask;
            for (; gate->line_mask; line -= gate->line_mask) {
                if (line != latest[is_page])
                    *end++ = (struct segment){line | TAG_PRESENT | TAG_READ_ONLY,
                                              line >> gate->line_shift & (GATE_BUCKETS - 1), is_page, i};
                if ((latest[is_page] = line) == last)
                    break;
            }
        }
    }
    *end++ = (struct segment){.instruction = UINT16_MAX};
    if (block->id >= quick->plans->len)
        g_ptr_array_set_size(quick->plans, (int)block->id + 1);
    return quick->plans->pdata[block->id] = g_memdup2(segments, (size_t)(end - segments) * sizeof *segments);
}

struct progress {
    struct quick *quick;
    struct hierarchy *hierarchy;
    struct charges charges;
    size_t next_access;
    size_t others; /* The accesses so far that neither read nor write. */
};

static __attribute__((noinline)) void play_slowly(struct progress *progress, size_t index)
{
    const struct piece *piece = progress->hierarchy->piece;
    struct reference access = {piece->address[index] ^ piece_space_bits(piece), .size = piece->size[index],
                               .kind = piece->kind[index]};
    /* The host has not loaded these columns, so they are read only where they matter. */
    if (!progress->hierarchy->is_ordinary)
        access.pc = piece->pc[index];
    if (progress->hierarchy->job.on_memory)
        access.instr = piece->access_instr[index];
    if (progress->charges.access_rows)
        hierarchy_charge(progress->hierarchy, progress->charges.access_rows[index],
                         progress->hierarchy->is_warmup);
    progress->others += access.kind > ACCESS_WRITE;
    miss_access(progress->hierarchy, &access);
}

/* Goes from access `i`, which is negative, towards 0 for as long as they are plain hits. The columns end
 * there. */
HOT_BODY ptrdiff_t pass_hits(const struct gates gates, const uint64_t *address, const uint32_t *size,
                             const uint8_t *kind, ptrdiff_t i, uint64_t space, uint64_t *clock)
{
    uint64_t origin = *clock + 1 - (uint64_t)i;
    while (i && quick_hit(&gates, address[i] ^ space, size[i], kind[i], origin + (uint64_t)i))
        i++;
    *clock = origin + (uint64_t)i;
    return i;
}

/* With `is_usual`, the first level is of the usual shape, and a miss there needs nothing but the address. */
HOT_BODY void play_range(struct progress *progress, size_t end, const struct gates gates, bool is_usual)
{
    struct hierarchy *hierarchy = progress->hierarchy;
    const uint64_t *address = hierarchy->piece->address + end;
    const uint32_t *size = hierarchy->piece->size + end;
    const uint8_t *kind = hierarchy->piece->kind + end;
    uint64_t space = piece_space_bits(hierarchy->piece);
    for (ptrdiff_t i = (ptrdiff_t)(progress->next_access - end);
         (i = pass_hits(gates, address, size, kind, i, space, &hierarchy->clock)); i++) {
        /* Unaligned vectors straddle lines all the time, and mostly hit both. */
        uint64_t first = address[i] ^ space, last = first + size[i] - 1, mismatch = 0;
        if ((first ^ last) & gates.cache.line_mask && size[i] <= -gates.cache.line_mask &&
            quick_hit(&gates, first, 1, kind[i], ++hierarchy->clock) &&
            quick_hit(&gates, last, 1, kind[i], ++hierarchy->clock))
            continue;
        struct way *page = gates.skips_tlb ? NULL : gate_way(&gates.tlb, first, last, &mismatch);
        if (!is_usual || kind[i] > ACCESS_WRITE || mismatch & ~(uint64_t)(TAG_PRESENT | TAG_READ_ONLY)) {
            play_slowly(progress, end + (size_t)i);
            continue;
        }
        if (page)
            page->used = ++hierarchy->clock;
        if (progress->charges.access_rows)
            hierarchy_charge(hierarchy, progress->charges.access_rows[end + (size_t)i], hierarchy->is_warmup);
        struct cache *cache = hierarchy->core->first[SIDE_DATA];
        struct store store = as_usual_first(&cache->store);
        miss_use_lines(hierarchy, cache, &store, first, size[i], kind[i]);
    }
    progress->next_access = end;
}

/* With the usual lines and pages as constants, the loop fits in the registers. */
HOT_BODY void play_data_body(struct progress *progress, size_t end)
{
    const struct gates *gates = &progress->quick->gates[SIDE_DATA];
    const struct gates usual = {
        {gates->cache.buckets, -UINT64_C(64), 6}, {gates->tlb.buckets, -UINT64_C(4096), 12}, false};
    if (progress->quick->has_usual_data && gates->tlb.line_shift == usual.tlb.line_shift)
        play_range(progress, end, usual, true);
    else if (progress->quick->has_usual_data && gates->tlb.buckets == progress->quick->always_buckets)
        play_range(progress, end, (struct gates){.cache = usual.cache, .skips_tlb = true}, true);
    else if (gates->cache.line_shift == usual.cache.line_shift &&
             gates->tlb.line_shift == usual.tlb.line_shift)
        play_range(progress, end, usual, false);
    else
        play_range(progress, end, *gates, false);
}
HOT_FUNCTION(play_data, (struct progress * progress, size_t end), (progress, end))

static void catch_up(struct progress *progress, uint64_t instr)
{
    const struct piece *piece = progress->hierarchy->piece;
    size_t end = accesses_before(piece->access_instr, progress->next_access, piece->access_count, instr);
    if (end > progress->next_access)
        play_data(progress, end);
}

/* Fetches the run's instructions one by one, from the block's `index`th until one is a plain hit: only then
 * do more hits in its line change nothing. Returns the index after that. `instr` is of the run's first. */
static __attribute__((noinline)) unsigned fetch_slowly(struct progress *progress, const struct run *run,
                                                       uint64_t instr, unsigned index)
{
    struct hierarchy *hierarchy = progress->hierarchy;
    for (; index < run->first + run->count; index++) {
        const struct instruction *instruction = &run->block->instructions[index];
        uint64_t pc = run->block->pc + (uint64_t)instruction->pc_offset;
        struct reference fetch = {pc ^ piece_space_bits(hierarchy->piece), pc, instr + index - run->first,
                                  instruction->length, .kind = ACCESS_FETCH};
        if (quick_hit(&progress->quick->gates[SIDE_FETCH], fetch.address, fetch.size, ACCESS_FETCH,
                      ++hierarchy->clock))
            return index + 1;
        catch_up(progress, fetch.instr);
        struct cache_rows *rows = progress->charges.code_rows;
        hierarchy_charge(
            hierarchy, rows ? cache_rows_of_block(rows, run->block)[index].row : progress->charges.fetch_row,
            hierarchy->is_warmup);
        miss_access(hierarchy, &fetch);
    }
    return index;
}

/* In a loop of its own, the host loads many blocks and plans at once. */
static void find_plans(struct quick *quick, const struct piece *piece, const struct segment **plans)
{
    for (size_t i = 0; i < piece->run_count; i++) {
        const struct block *block = piece->runs[i].block;
        const struct segment *plan = block->id < quick->plans->len ? quick->plans->pdata[block->id] : NULL;
        __builtin_prefetch(plans[i] = G_LIKELY(plan) ? plan : make_plan(quick, block));
    }
}

static void play_fetches(struct progress *progress)
{
    struct quick *quick = progress->quick;
    struct hierarchy *hierarchy = progress->hierarchy;
    const struct piece *piece = hierarchy->piece;
    struct way *const *const buckets[2] = {quick->gates[SIDE_FETCH].cache.buckets,
                                           quick->gates[SIDE_FETCH].tlb.buckets};
    uint64_t space = piece_space_bits(piece), now = hierarchy->clock, instr = piece->instr;
    const struct segment *plans[PIECE_MAX_RUNS];
    find_plans(quick, piece, plans);
    for (size_t i = 0; i < piece->run_count; instr += piece->runs[i++].count) {
        const struct run *run = &piece->runs[i];
        const struct segment *segment = plans[i];
        for (unsigned end = run->first + run->count, slow = run->first; segment->instruction < end;) {
            struct way *way = buckets[segment->is_page][segment->bucket];
            if (G_LIKELY(way->tag == (segment->tag ^ space) && !slow)) {
                way->used = ++now;
                segment++;
                continue;
            }
            hierarchy->clock = now;
            unsigned next = fetch_slowly(progress, run, instr, slow ? slow : segment->instruction);
            now = hierarchy->clock;
            for (slow = 0; segment->instruction < next;)
                segment++;
        }
    }
    hierarchy->clock = now;
}

bool quick_can_play(const struct quick *quick, const struct piece *piece)
{
    return quick->splits && !(piece->access_count && memchr(piece->kind, ACCESS_FLUSH, piece->access_count));
}

size_t quick_play(struct quick *quick, struct hierarchy *hierarchy, const struct charges *charges)
{
    struct progress progress = {quick, hierarchy, .charges = *charges};
    play_fetches(&progress);
    if (progress.next_access < hierarchy->piece->access_count)
        play_data(&progress, hierarchy->piece->access_count);
    return progress.others;
}
