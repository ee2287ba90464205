#include "trace/flow_codec.h"

#include "trace/section.h"

enum { BLOCK_EXPECTED, BLOCK_NEW, BLOCK_NEAR, BLOCK_FAR };
#define NO_SLOT UINT32_MAX

void flow_encode(struct flow_codec *codec, const struct records *records, enum compression compression,
                 struct buffer *body)
{
    uint32_t *successors = buffer_as_array(&codec->successors, records->edge_count + 1, sizeof(uint32_t));
    memset(successors, 0xff, (records->edge_count + 1) * sizeof(uint32_t));
    uint8_t *out = buffer_as_array(&codec->tokens, records->step_count + 1, 5);
    codec->block_ids.size = 0;
    uint32_t previous = records->edge_count, slots = 0;
    uint64_t id = 0;
    for (uint32_t i = 0; i < records->step_count; i++) {
        const struct edge *edge = &records->edges[records->steps[i]];
        if (successors[previous] == edge->slot) {
            *out++ = edge->exit;
        } else if (edge->slot == slots) {
            slots++;
            *out++ = edge->exit | BLOCK_NEW << 4;
            buffer_put_signed(&codec->block_ids, edge->block->id - id);
            id = edge->block->id;
        } else {
            unsigned how = edge->slot > 0xffff ? BLOCK_FAR : BLOCK_NEAR;
            store_u32(out, edge->exit | how << 4 | edge->slot << 8);
            out += how + 1;
        }
        if (edge->exit == LOG_EXIT_CUT)
            *out++ = edge->instruction_count;
        if (successors[previous] == NO_SLOT)
            successors[previous] = edge->slot;
        previous = edge->exit == LOG_EXIT_CUT ? records->edge_count : records->steps[i];
    }
    codec->tokens.size = (size_t)(out - codec->tokens.bytes);
    int level = compression == COMPRESSION_SMALL ? 9 : 1;
    section_put(body, SECTION_BLOCK_IDS, &codec->block_ids, level);
    section_put(body, SECTION_FLOW, &codec->tokens, level);
}

bool flow_decode(struct flow_codec *codec, struct cursor body, uint32_t step_count, block_source *source,
                 void *context, struct records *records)
{
    struct cursor ids = section_get(body, SECTION_BLOCK_IDS, CHUNK_MAX_SECTION_BYTES, &codec->block_ids);
    struct cursor in = section_get(body, SECTION_FLOW, CHUNK_MAX_SECTION_BYTES, &codec->tokens);
    records_reset(records, step_count);
    uint32_t *first_edges = buffer_as_array(&codec->first_edges, cursor_left(&ids), sizeof(uint32_t));
    for (uint64_t id = 0; cursor_left(&ids);) {
        id += cursor_signed(&ids);
        const struct block *block = id <= UINT32_MAX ? source(context, (uint32_t)id) : NULL;
        if (!block || records->slot_count >= MIN(step_count, CHUNK_MAX_BLOCKS))
            return false;
        uint32_t slot = records->slot_count;
        first_edges[slot] = records_add_block(records, block);
    }
    uint32_t spare = records->edge_count, previous = spare, slots = 0;
    uint32_t *successors = buffer_as_array(&codec->successors, spare + 1, sizeof(uint32_t));
    memset(successors, 0xff, (spare + 1) * sizeof(uint32_t));
    for (uint32_t i = 0; i < step_count; i++) {
        uint8_t token = cursor_byte(&in);
        uint32_t slot = successors[previous], exit = token & 15;
        if (token >> 4 == BLOCK_NEW) {
            slot = slots++;
        } else if (token >> 4) {
            slot = cursor_byte(&in);
            slot |= (uint32_t)cursor_byte(&in) << 8;
            if (token >> 4 == BLOCK_FAR)
                slot |= (uint32_t)cursor_byte(&in) << 16;
        }
        if (slot >= records->slot_count)
            return false;
        if (successors[previous] == NO_SLOT)
            successors[previous] = slot;
        uint32_t edge = first_edges[slot];
        const struct block *block = records->edges[edge].block;
        if (exit == LOG_EXIT_CUT) {
            uint8_t count = cursor_byte(&in);
            if (count == 0 || count > block->instruction_count)
                return false;
            edge = records_add_cut(records, edge, count);
            previous = spare;
        } else if (exit < block->exit_count) {
            previous = edge += exit;
        } else {
            return false;
        }
        records->steps[i] = edge;
        records->edges[edge].runs++;
    }
    records->step_count = step_count;
    return cursor_finished(&in) && cursor_finished(&ids);
}

void flow_codec_free(struct flow_codec *codec)
{
    buffer_free(&codec->block_ids);
    buffer_free(&codec->tokens);
    buffer_free(&codec->successors);
    buffer_free(&codec->first_edges);
}
