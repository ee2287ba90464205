/* player.h: runs a loaded chunk's recipes one operation at a time. This is the plain way, which checks are
 * built on; access_reader.h and fast_forward.h are the fast ones, and fall back on it. */
#ifndef FURROW_TRACE_REPLAY_PLAYER_H
#define FURROW_TRACE_REPLAY_PLAYER_H

#include "trace/codec/event_codec.h"
#include "trace/read/loaded_chunk.h"

struct player {
    const struct loaded_chunk *loaded;
    struct event_stream events; /* The first that has not been applied. */
    uint32_t next_step;
    const struct edge *edge; /* The current record's; NULL between records. */
    uint64_t instr; /* Of the current or the next record's first instruction, from the chunk's start. */
    unsigned next_op;
    const uint64_t *values;
    uint64_t registers[REGISTER_COUNT];
};

void player_start(struct player *player, const struct loaded_chunk *loaded);

/* Both run what is left of the current record, if any. player_leave_record also applies the events that
 * follow it. */
void player_finish_record(struct player *player);
void player_leave_record(struct player *player);
/* Leaves the current record for the next. False at the end of the chunk. */
bool player_next_record(struct player *player);

/* The records that come before the next event, or all of them. */
static inline uint32_t player_next_event_step(const struct player *player)
{
    return player->events.valid ? (uint32_t)player->events.next.step : player->loaded->records.step_count;
}

/* Runs the record's next operation and returns it, if it belongs to an instruction below that index. */
static inline const struct op *player_next_op(struct player *player, unsigned instruction_limit)
{
    if (player->next_op == player->edge->op_count)
        return NULL;
    const struct op *op = &player->edge->block->ops[player->next_op];
    if (op->instruction >= instruction_limit)
        return NULL;
    player->next_op++;
    op_run(op, player->registers, &player->values);
    return op;
}

/* The next access of the record's instructions below that index. `expansion` carries the position within an
 * operation from call to call; its `op` is the one that made the access. */
static inline bool player_next_access(struct player *player, unsigned instruction_limit,
                                      struct expansion *expansion, struct access *access)
{
    while (!expansion->left || !expansion_next(expansion, access)) {
        const struct op *op = player_next_op(player, instruction_limit);
        if (!op)
            return false;
        if (op->code == OP_ACCESS) {
            expansion->op = op;
            *access = (struct access){op_address(op, player->registers), op->size, op->kind};
            return true;
        }
        if (op_makes_accesses(op)) {
            const struct trace_info *info = trace_info(player->loaded->trace);
            arch_start_expansion(info->arch, expansion, op, player->registers, &info->recording.xstate);
        }
    }
    return true;
}

#endif
