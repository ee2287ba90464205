#include "trace/access_reader.h"

#include "trace/skim.h"

void access_reader_start(struct access_reader *reader, const struct loaded_chunk *loaded,
                         const struct access_plan *plan)
{
    reader->plan = plan;
    player_start(&reader->player, loaded);
    reader->expansion = (struct expansion){0};
}

void access_reader_seek(struct access_reader *reader, uint32_t step, unsigned instruction)
{
    struct player *player = &reader->player;
    reader->expansion = (struct expansion){0};
    if (player->next_step <= step) {
        skim_to_step(player, reader->plan, step);
        player_next_record(player);
    }
    while (player->edge && player_next_op(player, instruction))
        continue;
}

HOT_BODY void put_group(struct access_batch *restrict batch, size_t at,
                        const struct access_group *restrict group, const uint64_t *restrict cells,
                        uint64_t instr)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < GROUP_ACCESSES; i++)
        batch->address[at + i] = group_address(group, i, cells);
    for (size_t i = 0; i < GROUP_ACCESSES; i++)
        batch->instr[at + i] = instr + group->instruction[i];
    copy_four_values(&batch->pc[at], group->pc, 0);
    memcpy(&batch->size[at], group->size, sizeof group->size);
    memcpy(&batch->kind[at], group->kind, sizeof group->kind);
}

/* The hot loop. Stops at `end_step`, or at a record that has no plan or does not fit. */
HOT_BODY void run_plans_body(struct access_reader *reader, struct access_batch *batch, uint32_t end_step)
{
    struct player *player = &reader->player;
    const struct edge_plan *edges = (const struct edge_plan *)reader->plan->edges.bytes;
    const struct access_group *groups = (const struct access_group *)reader->plan->groups.bytes;
    const uint32_t *steps = player->loaded->records.steps;
    const uint64_t *values = player->values;
    uint64_t cells[CELL_COUNT];
    memcpy(cells, player->registers, sizeof player->registers);
    uint64_t instr = player->loaded->chunk.first_instruction + player->instr;
    size_t count = batch->count, step = player->next_step;
    for (; step < end_step; step++) {
        const struct edge_plan *edge = &edges[steps[step]];
        if (count + edge->access_count > ACCESS_BATCH_CAPACITY - GROUP_ACCESSES)
            break;
        access_plan_enter(reader->plan, edge, cells, values);
        const struct access_group *group = &groups[edge->first_group];
        size_t done = 0;
        do
            put_group(batch, count + done, group++, cells, instr);
        while ((done += GROUP_ACCESSES) < edge->access_count);
        access_plan_leave(reader->plan, edge, cells);
        count += edge->access_count;
        values += edge->value_count;
        instr += edge->instruction_count;
    }
    memcpy(player->registers, cells, sizeof player->registers);
    player->instr = instr - player->loaded->chunk.first_instruction;
    player->values = values;
    player->next_step = (uint32_t)step;
    batch->count = count;
}
HOT_FUNCTION(run_plans, (struct access_reader * reader, struct access_batch *batch, uint32_t end_step),
             (reader, batch, end_step))

/* Adds the whole elements that follow an element of a string, as many as fit. */
static void put_elements(struct expansion *restrict expansion, struct access_batch *restrict batch)
{
    size_t operands = expansion->op->second_kind == ACCESS_FETCH ? 1 : 2, first = batch->count;
    size_t elements = MIN(expansion->left, ACCESS_BATCH_CAPACITY - first) / operands;
    size_t end = first + elements * operands;
    uint64_t pc = batch->pc[first - 1], instr = batch->instr[first - 1];
    for (size_t operand = 0; operand < operands; operand++) {
        uint8_t kind = operand ? expansion->op->second_kind : expansion->op->kind;
        for (size_t i = first + operand; i < end; i += operands) {
            batch->address[i] = expansion->address[operand];
            batch->pc[i] = pc;
            batch->instr[i] = instr;
            batch->size[i] = expansion->size;
            batch->kind[i] = kind;
            expansion->address[operand] += expansion->stride;
        }
    }
    expansion->left -= end - first;
    batch->count = end;
}

/* Plays the current record, if there is one. False if the batch fills first. */
static bool play_record(struct access_reader *reader, struct access_batch *batch)
{
    struct player *player = &reader->player;
    for (struct access access; batch->count < ACCESS_BATCH_CAPACITY;) {
        if (!player->edge || !player_next_access(player, BLOCK_MAX_INSTRUCTIONS, &reader->expansion, &access))
            return true;
        size_t i = batch->count++;
        unsigned instruction = reader->expansion.op->instruction;
        batch->address[i] = access.address;
        batch->pc[i] = instruction_pc(player->edge->block, instruction);
        batch->instr[i] = player->loaded->chunk.first_instruction + player->instr + instruction;
        batch->size[i] = access.size;
        batch->kind[i] = (uint8_t)access.kind;
        if (reader->expansion.op->code == OP_STRING && !reader->expansion.second)
            put_elements(&reader->expansion, batch);
    }
    return false;
}

/* Whether a record that may not fit should wait for the next batch, rather than be split. */
static bool should_wait(const struct player *player, const struct access_batch *batch)
{
    const struct records *records = &player->loaded->records;
    return player->next_step < records->step_count &&
           batch->count + records->edges[records->steps[player->next_step]].op_count >
               ACCESS_BATCH_CAPACITY - GROUP_ACCESSES;
}

uint64_t access_reader_fill(struct access_reader *reader, struct access_batch *batch)
{
    struct player *player = &reader->player;
    batch->count = 0;
    while (play_record(reader, batch)) {
        player_leave_record(player);
        run_plans(reader, batch, player_next_event_step(player));
        if (should_wait(player, batch) || !player_next_record(player))
            return player->instr;
    }
    return batch->instr[batch->count - 1] - player->loaded->chunk.first_instruction + 1;
}
