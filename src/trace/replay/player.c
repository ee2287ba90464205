#include "trace/replay/player.h"

void player_start(struct player *player, const struct loaded_chunk *loaded)
{
    *player = (struct player){.loaded = loaded, .values = loaded->records.values};
    event_stream_start(&player->events, loaded->events);
}

void player_finish_record(struct player *player)
{
    if (player->edge) {
        while (player_next_op(player, BLOCK_MAX_INSTRUCTIONS))
            continue;
        player->instr += player->edge->instruction_count;
        player->edge = NULL;
    }
}

void player_leave_record(struct player *player)
{
    player_finish_record(player);
    for (; player->events.valid && player->events.next.step <= player->next_step;
         event_stream_advance(&player->events))
        event_apply(&player->events.next.event, player->registers);
}

bool player_next_record(struct player *player)
{
    const struct records *records = &player->loaded->records;
    player_leave_record(player);
    if (player->next_step == records->step_count)
        return false;
    player->edge = &records->edges[records->steps[player->next_step++]];
    player->next_op = 0;
    player->registers[REGISTER_PC] = player->edge->block->pc;
    return true;
}
