#include "trace/access_reader.h"

void access_reader_start(struct access_reader *reader, const struct loaded_chunk *loaded)
{
    player_start(&reader->player, loaded);
    reader->expansion = (struct expansion){0};
}

void access_reader_fill(struct access_reader *reader, struct access_batch *batch)
{
    struct player *player = &reader->player;
    struct access access;
    batch->count = 0;
    while (batch->count < ACCESS_BATCH_CAPACITY) {
        if (player->edge && player_next_access(player, BLOCK_MAX_INSTRUCTIONS, &reader->expansion, &access)) {
            size_t i = batch->count++;
            unsigned instruction = reader->expansion.op->instruction;
            batch->address[i] = access.address;
            batch->pc[i] = instruction_pc(player->edge->block, instruction);
            batch->instr[i] = player->loaded->chunk.first_instruction + player->instr + instruction;
            batch->size[i] = access.size;
            batch->kind[i] = (uint8_t)access.kind;
        } else if (!player_next_record(player)) {
            return;
        }
    }
}

void access_reader_free(struct access_reader *reader)
{
    buffer_free(&reader->plans);
    buffer_free(&reader->terms);
}
