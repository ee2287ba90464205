#include "trace/codec/stretch_codec.h"

void stretch_encode_edge(struct stretch_encoder *encoder, uint64_t instr, uint32_t window, enum phase phase)
{
    if (phase == encoder->phase && window == encoder->window)
        return;
    if (encoder->phase != PHASE_GAP) {
        buffer_put_number(&encoder->list, encoder->start - encoder->listed_end);
        buffer_put_number(&encoder->list, instr - encoder->start);
        uint64_t change = (uint64_t)encoder->window - encoder->listed_window;
        buffer_put_number(&encoder->list, zigzag(change) << 1 | (encoder->phase == PHASE_WARMUP));
        encoder->listed_end = instr;
        encoder->listed_window = encoder->window;
    }
    encoder->start = instr;
    encoder->window = window;
    encoder->phase = phase;
}

bool stretch_decode(struct cursor *list, uint64_t instructions, struct stretch *stretch)
{
    if (list->failed || cursor_left(list) == 0)
        return false;
    uint64_t end = stretch->first_instruction + stretch->instructions;
    stretch->first_instruction = end + cursor_at_most(list, instructions - end);
    stretch->instructions = cursor_at_most(list, instructions - stretch->first_instruction);
    uint64_t label = cursor_number(list), window = stretch->window + unzigzag(label >> 1);
    list->failed |= window > UINT32_MAX;
    stretch->window = (uint32_t)window;
    stretch->warmup = label & 1;
    return !list->failed;
}
