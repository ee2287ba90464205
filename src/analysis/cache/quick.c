/* quick.c: plays a piece as two streams. Fetches run ahead, a line at a time, for as long as they hit; data
 * accesses catch up before one misses. So the lower levels see both in program order. */
#include "analysis/cache/quick.h"

#include "trace/cpu.h"

#include <string.h>

/* A block enters a line. The last of a plan is past every instruction. */
struct segment {
    int32_t pc_offset;
    uint32_t instruction;
};

void quick_init(struct quick *quick, const struct cache_job *job)
{
    const struct level_config *levels = job->config.levels;
    *quick = (struct quick){
        .splits = !job->plain && levels[LEVEL_L2].inclusion != INCLUSIVE &&
                  levels[LEVEL_LLC].inclusion != INCLUSIVE,
        .plans = g_ptr_array_new_with_free_func(g_free),
        .plan_bytes = levels[LEVEL_L1I].lines ? levels[LEVEL_L1I].line_bytes : MIN_PAGE_BYTES,
        .always = {TAG_PRESENT},
        .never = {TAG_UNUSED},
        .always_hints = {&quick->always, &quick->always},
        .never_hints = {&quick->never, &quick->never},
    };
}

void quick_clear(struct quick *quick)
{
    g_ptr_array_unref(quick->plans);
}

static struct gate gate_of(const struct quick *quick, const struct cache *cache)
{
    if (!cache || !cache->store.hints || cache->classifier || cache->strides)
        return (struct gate){cache ? quick->never_hints : quick->always_hints, 0, 63};
    return (struct gate){cache->store.hints, cache->store.line_mask, cache->store.line_shift};
}

void quick_enter(struct quick *quick, const struct core *core)
{
    for (enum side side = 0; side < SIDES; side++)
        quick->gates[side] =
            (struct gates){gate_of(quick, core->first[side]), gate_of(quick, core->first_tlb[side])};
}

static const struct segment *make_plan(struct quick *quick, const struct block *block)
{
    struct segment segments[BLOCK_MAX_INSTRUCTIONS * INSTRUCTION_MAX_BYTES + 1];
    size_t count = 0;
    uint64_t line = 1;
    for (uint32_t i = 0; i < block->instruction_count; i++) {
        const struct instruction *instruction = &block->instructions[i];
        for (uint32_t byte = 0; byte < instruction->length; byte++) {
            int32_t offset = (int32_t)((uint32_t)instruction->pc_offset + byte);
            uint64_t next = (block->pc + (uint64_t)offset) & -quick->plan_bytes;
            if (next != line)
                segments[count++] = (struct segment){offset, i};
            line = next;
        }
    }
    segments[count++] = (struct segment){.instruction = UINT32_MAX};
    if (block->id >= quick->plans->len)
        g_ptr_array_set_size(quick->plans, (int)block->id + 1);
    return quick->plans->pdata[block->id] = g_memdup2(segments, count * sizeof *segments);
}

struct progress {
    struct quick *quick;
    struct hierarchy *hierarchy;
    size_t next_access, next_run;
    uint64_t instr;    /* Of the next run. */
    unsigned missed;   /* Of that run's instructions, the first that is not known to hit. */
    uint64_t kind_sum; /* Of the reads and writes so far. */
    size_t others;     /* The accesses so far that are neither. */
};

static __attribute__((noinline)) void play_slowly(struct progress *progress, size_t index)
{
    const struct piece *piece = progress->hierarchy->piece;
    struct reference access = piece_access(piece, index);
    access.address ^= piece_space_bits(piece);
    hierarchy_access(progress->hierarchy, &access);
    if (access.kind > ACCESS_WRITE) {
        progress->kind_sum -= access.kind;
        progress->others++;
    }
}

HOT_BODY void play_data_body(struct progress *progress, size_t end)
{
    struct hierarchy *hierarchy = progress->hierarchy;
    const struct piece piece = *hierarchy->piece;
    const struct gates gates = progress->quick->gates[SIDE_DATA];
    uint64_t space = piece_space_bits(&piece), now = hierarchy->clock, kind_sum = 0;
    for (size_t i = progress->next_access; i < end; i++) {
        kind_sum += piece.kind[i];
        if (quick_hit(&gates, piece.address[i] ^ space, piece.size[i], piece.kind[i], ++now))
            continue;
        hierarchy->clock = now;
        play_slowly(progress, i);
        now = hierarchy->clock;
    }
    hierarchy->clock = now;
    progress->kind_sum += kind_sum;
    progress->next_access = end;
}
HOT_FUNCTION(play_data, (struct progress * progress, size_t end), (progress, end))

/* Stops at the end of the piece, or at a run that has more to it than hits. */
HOT_BODY void fetch_hits_body(struct progress *progress)
{
    struct quick *quick = progress->quick;
    const struct piece *piece = progress->hierarchy->piece;
    const struct gates gates = quick->gates[SIDE_FETCH];
    const struct run *run = piece->runs + progress->next_run, *end = piece->runs + piece->run_count;
    uint64_t space = piece_space_bits(piece), now = progress->hierarchy->clock, instr = progress->instr;
    for (progress->missed = 0; run < end && run->first == 0; instr += run++->count) {
        const struct block *block = run->block;
        const struct segment *segment = block->id < quick->plans->len ? quick->plans->pdata[block->id] : NULL;
        if (G_UNLIKELY(!segment))
            segment = make_plan(quick, block);
        while (segment->instruction < run->count &&
               quick_hit(&gates, (block->pc + (uint64_t)segment->pc_offset) ^ space, 1, ACCESS_FETCH, ++now))
            segment++;
        if (segment->instruction < run->count) {
            progress->missed = segment->instruction;
            break;
        }
    }
    progress->hierarchy->clock = now;
    progress->next_run = (size_t)(run - piece->runs);
    progress->instr = instr;
}
HOT_FUNCTION(fetch_hits, (struct progress * progress), (progress))

static void catch_up(struct progress *progress, uint64_t instr)
{
    const struct piece *piece = progress->hierarchy->piece;
    size_t end = progress->next_access;
    while (end < piece->access_count && piece->access_instr[end] < instr)
        end++;
    if (end > progress->next_access)
        play_data(progress, end);
}

/* The rest of the run, an instruction at a time. */
static void finish_run(struct progress *progress)
{
    struct hierarchy *hierarchy = progress->hierarchy;
    const struct run *run = &hierarchy->piece->runs[progress->next_run++];
    const struct gates *gates = &progress->quick->gates[SIDE_FETCH];
    uint64_t space = piece_space_bits(hierarchy->piece);
    for (unsigned i = progress->missed; i < run->count; i++) {
        const struct instruction *instruction = &run->block->instructions[run->first + i];
        uint64_t pc = run->block->pc + (uint64_t)instruction->pc_offset;
        if (quick_hit(gates, pc ^ space, instruction->length, ACCESS_FETCH, ++hierarchy->clock))
            continue;
        catch_up(progress, progress->instr + i);
        hierarchy_access(hierarchy, &(struct reference){pc ^ space, pc, progress->instr + i,
                                                        instruction->length, .kind = ACCESS_FETCH});
    }
    progress->instr += run->count;
}

bool quick_play(struct quick *quick, struct hierarchy *hierarchy, uint64_t counts[DEMAND_KINDS])
{
    const struct piece *piece = hierarchy->piece;
    if (!quick->splits || (piece->access_count && memchr(piece->kind, ACCESS_FLUSH, piece->access_count)))
        return false;
    struct progress progress = {.quick = quick, .hierarchy = hierarchy, .instr = piece->instr};
    for (fetch_hits(&progress); progress.next_run < piece->run_count; fetch_hits(&progress))
        finish_run(&progress);
    play_data(&progress, piece->access_count);

    uint64_t demands = piece->access_count - progress.others;
    uint64_t writes = (progress.kind_sum - demands * ACCESS_READ) / (ACCESS_WRITE - ACCESS_READ);
    counts[ACCESS_FETCH] += piece->instruction_count;
    counts[ACCESS_READ] += demands - writes;
    counts[ACCESS_WRITE] += writes;
    return true;
}
