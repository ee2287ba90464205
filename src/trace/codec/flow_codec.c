/* flow_codec.c: each edge predicts that what first followed it will follow it again. Predictions never
 * change, so a path gives the same bytes each time, which is what zstd needs. A token stands for a run of
 * records that went as predicted, and the one after them:
 *
 *     run << 4 | exit         it is of the predicted block, and leaves by this exit
 *     run << 4 | 15, number   it is at this place; a cut adds its number of instructions
 *
 * A place is (slot + 1) << 4 | exit. The first use of a block leaves the slot out. */
#include "trace/codec/flow_codec.h"

#include "trace/file/section.h"

enum { TOKEN_MAX_BYTES = 6, NO_PREDICTION = 0 };

static uint32_t *clear_predictions(struct flow_codec *codec, size_t count)
{
    return memset(buffer_as_array(&codec->predictions, count, sizeof(uint32_t)), NO_PREDICTION,
                  count * sizeof(uint32_t));
}

struct flow_writer flow_start(struct flow_codec *codec, size_t step_capacity)
{
    return (struct flow_writer){.out = buffer_as_array(&codec->tokens, step_capacity, TOKEN_MAX_BYTES)};
}

/* A cut has an edge of its own, which is never taken again and so predicts nothing. */
void flow_put_rare(struct flow_writer *writer, struct flow_link *before, const struct edge *edge,
                   uint32_t header, bool is_blocks_first)
{
    if (before && before->prediction == NO_PREDICTION && edge->exit != LOG_EXIT_CUT)
        before->prediction = header;
    *writer->out++ = (uint8_t)(writer->run | FLOW_ELSEWHERE);
    writer->out = store_number(writer->out, (is_blocks_first ? 0 : edge->slot + 1) << 4 | edge->exit);
    if (edge->exit == LOG_EXIT_CUT)
        *writer->out++ = edge->instruction_count;
    writer->run = 0;
}

void flow_finish(struct flow_codec *codec, struct flow_writer writer, const struct records *records,
                 int level, struct buffer *body)
{
    const struct slot_summary *slots = (const struct slot_summary *)records->slots.bytes;
    uint8_t *out = buffer_as_array(&codec->block_ids, records->slot_count, NUMBER_MAX_BYTES);
    for (uint64_t slot = 0, id = 0; slot < records->slot_count; id = slots[slot++].id)
        out = store_number(out, zigzag(slots[slot].id - id));
    codec->block_ids.size = (size_t)(out - codec->block_ids.bytes);
    /* The last record's token is in place, and ends the run. */
    codec->tokens.size = (size_t)(writer.out - codec->tokens.bytes) + (writer.run > 0);
    section_put(body, SECTION_BLOCK_IDS, &codec->block_ids, level);
    section_put(body, SECTION_FLOW, &codec->tokens, level);
}

#define NO_EDGE UINT32_MAX

struct flow_reader {
    struct records *records;
    struct cursor tokens;
    const uint32_t *first_edges; /* By slot, with the end of the last block's behind them. */
    uint32_t used_count;
};

static bool add_blocks(struct flow_codec *codec, struct cursor ids, uint32_t step_count, block_source *source,
                       void *context, struct records *records)
{
    enum { PREFETCH_BLOCKS = 4 };
    size_t limit = MIN(MIN(step_count, CHUNK_MAX_BLOCKS), cursor_left(&ids)), count = 0;
    uint32_t *slot_ids = buffer_as_array(&codec->slot_ids, limit, sizeof(uint32_t));
    for (uint64_t id = 0; cursor_left(&ids); count++) {
        id += cursor_signed(&ids);
        if (id > UINT32_MAX || count == limit)
            return false;
        slot_ids[count] = (uint32_t)id;
    }
    const struct block *blocks = source(context, slot_ids, count);
    if (!blocks)
        return false;
    uint32_t *first_edges = buffer_as_array(&codec->first_edges, count + 1, sizeof(uint32_t));
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_BLOCKS < count) {
            prefetch_ops(&blocks[i + PREFETCH_BLOCKS]);
            __builtin_prefetch(blocks[i + PREFETCH_BLOCKS].exits);
        }
        first_edges[i] = records_add_block(records, &blocks[i]);
    }
    first_edges[count] = records->edge_count;
    return !ids.failed;
}

static uint32_t exit_edge(const struct flow_reader *reader, uint32_t slot, uint32_t exit)
{
    uint32_t edge = reader->first_edges[slot] + exit;
    return edge < reader->first_edges[slot + 1] ? edge : NO_EDGE;
}

static uint32_t read_place(struct flow_reader *reader)
{
    struct records *records = reader->records;
    uint64_t place = cursor_at_most(&reader->tokens, (uint64_t)reader->used_count << 4 | 15);
    uint32_t slot = place >> 4 ? (uint32_t)(place >> 4) - 1 : reader->used_count++, exit = place & 15;
    if (slot >= records->slot_count)
        return NO_EDGE;
    if (exit != LOG_EXIT_CUT)
        return exit_edge(reader, slot, exit);
    uint8_t count = cursor_byte(&reader->tokens);
    uint32_t sibling = reader->first_edges[slot];
    if (count == 0 || count > records->edges[sibling].block->instruction_count)
        return NO_EDGE;
    return records_add_cut(records, sibling, count);
}

/* Here edges are known by their number plus 1, and so are predictions. Edge 0 stands for the start and for
 * any cut: it predicts nothing, so a run that meets it stays there. */
static bool read_steps(struct flow_reader *reader, uint32_t *predictions, uint32_t step_count)
{
    struct records *records = reader->records;
    uint32_t *step = records->steps, *end = step + step_count;
    uint32_t latest = NO_PREDICTION, exit_edges = records->edge_count;
    while (step < end) {
        uint32_t token = cursor_byte(&reader->tokens), run = token >> 4, exit = token & 15;
        if (run >= end - step)
            return false;
        for (uint32_t i = 0; i < run; i++) {
            latest = predictions[latest];
            *step++ = latest - 1;
        }
        uint32_t predicted = predictions[latest], edge = NO_EDGE;
        if (exit == FLOW_ELSEWHERE)
            edge = read_place(reader);
        else if (predicted != NO_PREDICTION)
            edge = exit_edge(reader, records->edges[predicted - 1].slot, exit);
        if (edge == NO_EDGE || (run && latest == NO_PREDICTION))
            return false;
        *step++ = edge;
        uint32_t next = edge < exit_edges ? edge + 1 : NO_PREDICTION;
        if (predicted == NO_PREDICTION && latest != NO_PREDICTION)
            predictions[latest] = next;
        latest = next;
    }
    return cursor_finished(&reader->tokens);
}

bool flow_decode(struct flow_codec *codec, struct cursor body, uint32_t step_count, block_source *source,
                 void *context, struct records *records)
{
    records_reset(records, step_count);
    struct cursor ids = section_get(body, SECTION_BLOCK_IDS, CHUNK_MAX_SECTION_BYTES, &codec->block_ids);
    if (!add_blocks(codec, ids, step_count, source, context, records))
        return false;
    struct flow_reader reader = {
        .records = records,
        .tokens = section_get(body, SECTION_FLOW, CHUNK_MAX_SECTION_BYTES, &codec->tokens),
        .first_edges = (const uint32_t *)codec->first_edges.bytes,
    };
    if (!read_steps(&reader, clear_predictions(codec, records->edge_count + 1), step_count))
        return false;
    for (uint32_t i = 0; i < step_count; i++)
        records->edges[records->steps[i]].runs++;
    records->step_count = step_count;
    return true;
}

void flow_codec_free(struct flow_codec *codec)
{
    buffer_free(&codec->block_ids);
    buffer_free(&codec->tokens);
    buffer_free(&codec->predictions);
    buffer_free(&codec->first_edges);
    buffer_free(&codec->slot_ids);
}
