/* encoder_loops.c: the loops that take nearly all of a log. Each record's place depends on the header before
 * it, so a loop has time to spare, in which it also checks and counts the record and codes its control flow.
 */
#include "trace/write/encoder_private.h"

enum {
    LINE_BYTES = 64,
    SAMPLE_SPACING_BYTES = 2048, /* On average. */
};

/* What a loop keeps in registers. */
struct walk {
    const uint8_t *at;
    const uint32_t *known_blocks;
    struct hot_edge *edges, *latest;
    uint32_t *step;
    struct flow_writer flow;
    uint64_t instructions;
};

HOT_BODY struct walk start_walk(const struct encoder *encoder, const struct log_cursor *in)
{
    struct hot_edge *edges = encoder_hot_edges(encoder);
    return (struct walk){.at = in->at,
                         .known_blocks = encoder->known_blocks,
                         .edges = edges,
                         .latest = edges + encoder->latest_edge,
                         .step = encoder->records.steps + encoder->records.step_count,
                         .flow = encoder->flow,
                         .instructions = in->instructions};
}

HOT_BODY void end_walk(struct walk walk, struct encoder *encoder, struct log_cursor *in)
{
    encoder->latest_edge = (uint32_t)(walk.latest - walk.edges);
    encoder->records.step_count = (uint32_t)(walk.step - encoder->records.steps);
    encoder->flow = walk.flow;
    in->at = walk.at;
    in->instructions = walk.instructions;
}

/* Sets the edge of a record that the loops may take. */
HOT_BODY bool is_common(const struct walk *walk, uint32_t header, uint32_t *edge)
{
    uint32_t known = walk->known_blocks[header >> 8], exit = header >> 4 & 15;
    *edge = (known >> 4) + exit;
    return exit < (known & 15) && walk->edges[*edge].common_count == (header & 15);
}

/* Takes all of a record but its values, which come next. */
HOT_BODY bool take_header(struct walk *walk, size_t *value_count)
{
    uint32_t header = log_read_header(walk->at), index;
    __builtin_prefetch(walk->at + LOG_PREFETCH_BYTES);
    if (G_UNLIKELY(!is_common(walk, header, &index)))
        return false;
    struct hot_edge *edge = &walk->edges[index];
    *walk->step++ = index;
    edge->runs++;
    walk->instructions += edge->instruction_count;
    flow_put(&walk->flow, &walk->latest->link, &edge->link, header);
    walk->latest = edge;
    walk->at += LOG_HEADER_BYTES;
    *value_count = header & 15;
    return true;
}

HOT_BODY void copy_records(struct encoder *encoder, struct log_cursor *in, const uint8_t *end,
                           enum record_width width)
{
    struct walk walk = start_walk(encoder, in);
    uint64_t *values = encoder->records.values + encoder->records.value_count;
    for (size_t count; walk.at < end && take_header(&walk, &count);) {
        if (width == WIDTH_SPARSE && G_LIKELY(count == 0))
            continue;
        __builtin_prefetch(walk.at + LOG_PREFETCH_BYTES + LINE_BYTES);
        copy_record_values(values, walk.at, width == WIDTH_MIXED ? BLOCK_MAX_VALUES : count);
        walk.at += count * LOG_VALUE_BYTES;
        values += count;
    }
    encoder->records.value_count = (uint32_t)(values - encoder->records.values);
    end_walk(walk, encoder, in);
}

HOT_BODY void scan_and_copy_body(struct encoder *encoder, struct log_cursor *in, const uint8_t *end)
{
    if (encoder->width == WIDTH_SPARSE)
        copy_records(encoder, in, end, WIDTH_SPARSE);
    else if (encoder->width == WIDTH_NARROW)
        copy_records(encoder, in, end, WIDTH_NARROW);
    else
        copy_records(encoder, in, end, WIDTH_MIXED);
}
HOT_FUNCTION(scan_and_copy, (struct encoder * encoder, struct log_cursor *in, const uint8_t *end),
             (encoder, in, end))

/* A sample is only a hint, so it may differ from what is then taken. The spacing varies, lest it be a
 * multiple of a loop's. */
static void sample_record(struct encoder *encoder, struct log_cursor *in)
{
    struct walk walk = start_walk(encoder, in);
    uint32_t header = log_read_header(in->at), edge;
    uint32_t scrambled = (uint32_t)in->instructions * 0x9e3779b1 >> 16;
    in->next_sample =
        in->at + MIN(in->end - in->at, SAMPLE_SPACING_BYTES / 2 + scrambled % SAMPLE_SPACING_BYTES);
    if (!is_common(&walk, header, &edge) || (header & 15) == 0)
        return;
    uint64_t *sample = (uint64_t *)buffer_reserve(&encoder->samples, (1 + VALUES_SLACK) * sizeof *sample);
    sample[0] = edge;
    copy_record_values(sample + 1, in->at + LOG_HEADER_BYTES, BLOCK_MAX_VALUES);
    encoder->samples.size += (1 + (header & 15)) * sizeof *sample;
}

void encoder_scan_common(struct encoder *encoder, struct log_cursor *in)
{
    for (;;) {
        scan_and_copy(encoder, in, in->next_sample);
        if (in->at < in->next_sample || in->at >= in->end)
            return;
        sample_record(encoder, in);
    }
}
