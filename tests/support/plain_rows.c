#include "plain_rows.h"

void plain_rows_start(struct plain_rows *rows, const struct decoder *decoder)
{
    *rows = (struct plain_rows){.row.thread = decoder_loaded(decoder)->chunk.thread};
    player_start(&rows->player, decoder_loaded(decoder));
}

const struct row *plain_rows_next(struct plain_rows *rows)
{
    struct player *player = &rows->player;
    struct row *row = &rows->row;
    struct access access;
    if (!player->edge || !player_next_access(player, rows->next_instruction, &rows->expansion, &access)) {
        if (!player->edge || rows->next_instruction == player->edge->instruction_count) {
            rows->next_instruction = 0;
            if (!player_next_record(player))
                return NULL;
        }
        row->instr = player->loaded->chunk.first_instruction + player->instr + rows->next_instruction;
        row->block = player->edge->block;
        row->instruction = &row->block->instructions[rows->next_instruction];
        row->pc = instruction_pc(row->block, rows->next_instruction++);
        access = (struct access){row->pc, row->instruction->length, ACCESS_FETCH};
    }
    row->address = access.address;
    row->size = access.size;
    row->kind = access.kind;
    return row;
}
