#include "trace/codec/values/value_columns.h"

#define EIGHT(word) word, word, word, word, word, word, word, word

const uint32_t lane_masks[2 * VALUES_SLACK] = {EIGHT(UINT32_MAX), EIGHT(UINT32_MAX)};

HOT_BODY void count_values_body(const struct records *records, uint32_t *spans, uint32_t *counts)
{
    const struct edge *end = records->edges + records->edge_count;
    for (const struct edge *edge = records->edges; edge < end; edge++) {
        lanes *sums = (lanes *)(counts + edge->first_load_slot);
        *spans++ = edge->first_load_slot * 2 + edge->value_count;
        sums[0] += FIRST_LANES(edge->runs, edge->value_count, 0);
        if (G_UNLIKELY(edge->value_count > VALUES_AT_ONCE))
            sums[1] += FIRST_LANES(edge->runs, edge->value_count, 1);
    }
}
HOT_FUNCTION(count_values, (const struct records *records, uint32_t *spans, uint32_t *counts),
             (records, spans, counts))

struct column_layout values_lay_out(struct value_codec *codec, const struct records *records)
{
    /* A block without values points at the next one's load slots, or past the last. */
    size_t load_slot_count = records->load_slot_count + VALUES_AT_ONCE;
    uint32_t *spans = buffer_as_array(&codec->spans, records->edge_count, sizeof *spans);
    uint8_t *memory = buffer_as_array(&codec->places, load_slot_count + VALUES_AT_ONCE, sizeof(uint32_t));
    uint32_t *counts = (uint32_t *)(memory + -(uintptr_t)memory % sizeof(lanes));
    memset(counts, 0, load_slot_count * sizeof *counts);
    count_values(records, spans, counts);

    struct value_column *columns = buffer_as_array(&codec->columns, load_slot_count, sizeof *columns);
    struct column_layout layout = {.columns = columns, .spans = spans, .places = counts};
    for (uint32_t load_slot = 0; load_slot < load_slot_count; load_slot++) {
        uint32_t count = counts[load_slot];
        columns[layout.column_count] = (struct value_column){load_slot, count, false};
        layout.column_count += count != 0;
        layout.value_count += count;
    }
    return layout;
}

void value_codec_free(struct value_codec *codec)
{
    struct buffer *buffers[] = {&codec->spans,   &codec->places,          &codec->columns,
                                &codec->surveys, &codec->samples,         &codec->residuals,
                                &codec->forms,   &codec->first_residuals, &codec->differences};
    for (size_t i = 0; i < G_N_ELEMENTS(buffers); i++)
        buffer_free(buffers[i]);
    buffer_free(&codec->hints);
}
