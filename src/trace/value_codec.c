#include "trace/value_columns.h"

const uint32_t *count_site_values(struct value_codec *codec, const struct records *records)
{
    uint32_t *counts = buffer_as_array(&codec->counts, records->site_count, sizeof *counts);
    memset(counts, 0, records->site_count * sizeof *counts);
    for (uint32_t i = 0; i < records->edge_count; i++) {
        const struct edge *edge = &records->edges[i];
        for (unsigned k = 0; edge->runs && k < edge->value_count; k++)
            counts[edge->first_site + k] += edge->runs;
    }
    return counts;
}

void value_codec_free(struct value_codec *codec)
{
    struct buffer *buffers[] = {&codec->counts,    &codec->columns, &codec->surveys,    &codec->samples,
                                &codec->scattered, &codec->forms,   &codec->first_gaps, &codec->differences};
    for (size_t i = 0; i < G_N_ELEMENTS(buffers); i++)
        buffer_free(buffers[i]);
}
