/* flow_codec.h: stores which edge each record of a chunk takes. */
#ifndef FURROW_TRACE_CODEC_FLOW_CODEC_H
#define FURROW_TRACE_CODEC_FLOW_CODEC_H

#include "trace/codec/records.h"

/* Working memory that is kept between chunks. All zeros is ready for use. */
struct flow_codec {
    struct buffer block_ids, tokens, predictions, first_edges, slot_ids;
};

/* An array of the blocks with those ids in the trace, or NULL. */
typedef const struct block *block_source(void *context, const uint32_t *ids, size_t count);

void flow_encode(struct flow_codec *codec, const struct records *records, enum compression compression,
                 struct buffer *body);

/* Fills in the edges and steps of `records`. False if the body is malformed or a block is missing. */
bool flow_decode(struct flow_codec *codec, struct cursor body, uint32_t step_count, block_source *source,
                 void *context, struct records *records);

void flow_codec_free(struct flow_codec *codec);

#endif
