/* fetches.c: lists the lines that a batch's instructions enter, and then tries them. Either loop is nearly
 * free of the branches that the program's own would make unpredictable. */
#include "analysis/cache/fast/fast.h"

#include <string.h>

enum {
    GROUP_LINES = 7,
    PAST_ALL = BLOCK_MAX_INSTRUCTIONS,
    MOST_A_RUN = 3 * BLOCK_MAX_INSTRUCTIONS, /* An instruction can touch three of the shortest lines. */
    SLAB_GROUPS = 1024,
    MAX_SLABS = 1024, /* 64 MiB. Past that the plans are made afresh. */
    LISTED_LINES = 1024,
    LIST_ROOM = LISTED_LINES + MOST_A_RUN + GROUP_LINES + 1,
};

/* A plan is a series of these, each a line of the host's cache. */
struct line_group {
    uint64_t line[GROUP_LINES];
    uint8_t instruction[GROUP_LINES + 1]; /* That enters each, and the next group's first; or PAST_ALL. */
};

struct line_list {
    size_t count; /* One more is of no run. */
    uint64_t line[LIST_ROOM];
    uint16_t run[LIST_ROOM];
    uint8_t instruction[LIST_ROOM];
    uint32_t run_starts[BATCH_MAX_RUNS]; /* In instructions, from the batch's start. */
};

/* Of the lines or the pages, whichever are shorter. */
static uint64_t fetch_mask(const struct quick *quick)
{
    return quick->sides[SIDE_FETCH].gates.cache.line_mask | quick->sides[SIDE_FETCH].gates.tlb.line_mask;
}

/* Returns their number. */
static size_t walk_lines(const struct quick *quick, const struct run *run, uint64_t *lines,
                         uint8_t *instructions)
{
    uint64_t mask = fetch_mask(quick);
    size_t count = 0;
    for (unsigned i = run->first; i < run->first + run->count; i++) {
        const struct instruction *instruction = &run->block->instructions[i];
        uint64_t pc = run->block->pc + (uint64_t)instruction->pc_offset;
        for (uint64_t line = pc & mask;; line -= mask) {
            if (count == 0 || line != lines[count - 1]) {
                lines[count] = line;
                instructions[count++] = (uint8_t)i;
            }
            if (line == ((pc + instruction->length - 1) & mask))
                break;
        }
    }
    return count;
}

static const struct line_group *make_plan(struct quick *quick, const struct block *block)
{
    uint64_t lines[MOST_A_RUN + GROUP_LINES] = {0};
    uint8_t instructions[MOST_A_RUN + GROUP_LINES + 1];
    struct block shape = *block;
    shape.pc -= block->bias;
    size_t count = walk_lines(quick, &(struct run){&shape, .count = (uint8_t)block->instruction_count}, lines,
                              instructions);
    memset(instructions + count, PAST_ALL, GROUP_LINES + 1);
    size_t group_count = (count + GROUP_LINES - 1) / GROUP_LINES;
    if (quick->slabs->len == 0 || quick->slab_used + group_count > SLAB_GROUPS) {
        g_ptr_array_add(quick->slabs,
                        g_aligned_alloc(SLAB_GROUPS, sizeof(struct line_group), sizeof(struct line_group)));
        quick->slab_used = 0;
    }
    struct line_group *plan =
        (struct line_group *)quick->slabs->pdata[quick->slabs->len - 1] + quick->slab_used;
    quick->slab_used += group_count;
    for (size_t i = 0; i < group_count; i++) {
        memcpy(plan[i].line, lines + i * GROUP_LINES, sizeof plan[i].line);
        memcpy(plan[i].instruction, instructions + i * GROUP_LINES, sizeof plan[i].instruction);
    }
    if (block->shape >= quick->plans->len)
        g_ptr_array_set_size(quick->plans, (int)block->shape + 1);
    return quick->plans->pdata[block->shape] = plan;
}

/* In a loop of its own, the host loads many blocks and plans at once. */
HOT_BODY void find_plans(struct quick *quick, const struct batch *batch, const struct line_group **plans)
{
    if (G_UNLIKELY(quick->slabs->len > MAX_SLABS)) {
        g_ptr_array_set_size(quick->slabs, 0);
        g_ptr_array_set_size(quick->plans, 0);
    }
    for (size_t i = 0, count = batch->flow.run_count; i < count; i++) {
        const struct block *block = batch->flow.runs[i].block;
        const struct line_group *plan =
            block->shape < quick->plans->len ? quick->plans->pdata[block->shape] : NULL;
        __builtin_prefetch(plans[i] = G_LIKELY(plan) ? plan : make_plan(quick, block));
    }
}

/* Adds the lines of a run that starts with its block, and returns the new count. */
HOT_BODY size_t list_plan(struct line_list *list, size_t count, const struct line_group *group, uint64_t bias,
                          uint16_t run, uint8_t end)
{
    typedef uint8_t eight_bytes __attribute__((vector_size(8), aligned(1), may_alias));
    typedef uint16_t eight_numbers __attribute__((vector_size(16), aligned(2), may_alias));
    typedef uint64_t four_lines __attribute__((vector_size(32), aligned(8), may_alias));
    for (;; group++, count += GROUP_LINES) {
        eight_bytes instructions = *(const eight_bytes *)group->instruction;
        ((four_lines *)&list->line[count])[0] = ((const four_lines *)group)[0] + bias;
        ((four_lines *)&list->line[count])[1] = ((const four_lines *)group)[1] + bias;
        *(eight_bytes *)&list->instruction[count] = instructions;
        *(eight_numbers *)&list->run[count] = (eight_numbers){0} + run;
        uint64_t past = GUINT64_FROM_LE((uint64_t)(instructions >= end));
        if (G_LIKELY(past))
            return count + (unsigned)__builtin_ctzll(past) / 8;
    }
}

static uint32_t row_of(const struct quick *quick, const struct run *run, unsigned index)
{
    struct cache_rows *rows = quick->charges.code_rows;
    return rows ? cache_rows_of_block(rows, run->block)[index].row : quick->charges.fetch_row;
}

/* Fetches instructions one by one, from that of the list's `i`th line until one is a plain hit: under some
 * policies, only then do more hits in its line change nothing. Returns the first line after that. */
static __attribute__((noinline)) size_t fetch_slowly(struct quick *quick, const struct line_list *list,
                                                     size_t i)
{
    struct hierarchy *hierarchy = quick->hierarchy;
    const struct batch *batch = hierarchy->batch;
    uint16_t number = list->run[i];
    const struct run *run = &batch->flow.runs[number];
    unsigned index = list->instruction[i];
    for (; index < run->first + run->count; index++) {
        const struct instruction *instruction = &run->block->instructions[index];
        uint64_t pc = run->block->pc + (uint64_t)instruction->pc_offset;
        struct reference fetch = {pc ^ batch_space_bits(batch), pc,
                                  batch->instr + list->run_starts[number] + index - run->first,
                                  instruction->length, .kind = ACCESS_FETCH};
        if (gate_hit(quick->sides[SIDE_FETCH].gates, fetch.address, fetch.size, ACCESS_FETCH,
                     ++hierarchy->clock))
            break;
        quick_catch_up(quick, fetch.instr);
        hierarchy_charge(hierarchy, row_of(quick, run, index), hierarchy->is_warmup);
        if (quick->is_usual[SIDE_FETCH]) {
            usual_miss(hierarchy, &quick->sides[SIDE_FETCH], fetch.address, fetch.size, ACCESS_FETCH);
            break;
        }
        miss_access(hierarchy, &fetch);
    }
    while (list->run[i] == number && list->instruction[i] <= index)
        i++;
    return i;
}

HOT_BODY void try_lines(struct quick *quick, const struct line_list *list, const struct gates gates)
{
    struct hierarchy *hierarchy = quick->hierarchy;
    uint64_t space = batch_space_bits(hierarchy->batch);
    for (size_t i = 0, end = list->count;
         (i = gate_pass_hits(gates, list->line, NULL, space, &hierarchy->clock, i, end)) < end;)
        i = fetch_slowly(quick, list, i);
}

HOT_BODY void try_list_body(struct quick *quick, const struct line_list *list)
{
    const struct gates *gates = &quick->sides[SIDE_FETCH].gates;
    if (!has_usual_lengths(gates))
        try_lines(quick, list, *gates);
    else if (gates->has_tlb)
        try_lines(quick, list, as_usual_gates(gates, true));
    else
        try_lines(quick, list, as_usual_gates(gates, false));
}
HOT_FUNCTION(try_list, (struct quick * quick, const struct line_list *list), (quick, list))

HOT_BODY void play_body(struct quick *quick, const struct batch *batch)
{
    const struct line_group *plans[BATCH_MAX_RUNS];
    struct line_list list;
    find_plans(quick, batch, plans);
    const struct run *runs = batch->flow.runs;
    uint64_t within_line = ~fetch_mask(quick);
    uint32_t start = 0;
    for (size_t i = 0, end = batch->flow.run_count; i < end;) {
        size_t count = 0;
        for (; i < end && count < LISTED_LINES; start += runs[i++].count) {
            list.run_starts[i] = start;
            uint64_t bias = runs[i].block->bias;
            if (G_LIKELY((runs[i].first | (bias & within_line)) == 0)) {
                count = list_plan(&list, count, plans[i], bias, (uint16_t)i, runs[i].count);
                continue;
            }
            for (size_t left = walk_lines(quick, &runs[i], list.line + count, list.instruction + count);
                 left--;)
                list.run[count++] = (uint16_t)i;
        }
        list.count = count;
        list.run[count] = UINT16_MAX;
        try_list(quick, &list);
    }
}
HOT_FUNCTION(play, (struct quick * quick, const struct batch *batch), (quick, batch))

void fetches_play(struct quick *quick)
{
    const struct gates *gates = &quick->sides[SIDE_FETCH].gates;
    if (gates->cache.line_mask || gates->tlb.line_mask)
        play(quick, quick->hierarchy->batch);
}
