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

/* What the encoder keeps for each edge. */
struct flow_link {
    uint32_t prediction; /* A record's header in the log, or 0. */
    uint32_t place;      /* As it is stored. The last byte of that is not 0. */
};

/* Where the next token goes, and its run so far, in the high half of a byte. */
struct flow_writer {
    uint8_t *out;
    uint8_t run;
};

enum { FLOW_ELSEWHERE = 15 };

struct flow_writer flow_start(struct flow_codec *codec, size_t step_capacity);

/* The link of an exit of the block in that slot. */
static inline struct flow_link flow_link_of(uint32_t slot, unsigned exit)
{
    uint32_t place = (slot + 1) << 4 | exit, bytes = place & 0x7f;
    for (unsigned digit = 1; digit < sizeof bytes; digit++)
        bytes |= place >> 7 * digit ? 0x80U << 8 * (digit - 1) | (place >> 7 * digit & 0x7f) << 8 * digit : 0;
    return (struct flow_link){0, bytes};
}

/* Codes a record that follows one of the link `before`, unless it is cut or its block's first. */
HOT_BODY void flow_put(struct flow_writer *writer, struct flow_link *before, const struct flow_link *own,
                       uint32_t header)
{
    uint32_t prediction = before->prediction, surprise = header ^ prediction;
    if (G_UNLIKELY(surprise > UINT8_MAX)) {
        uint32_t place = own->place;
        if (G_UNLIKELY(!prediction))
            before->prediction = header;
        *writer->out = (uint8_t)(writer->run | FLOW_ELSEWHERE);
        store_u32(writer->out + 1, place);
        writer->out += 5 - (unsigned)__builtin_clz(place) / 8;
        writer->run = 0;
    } else {
        /* The program's own branches decide this, so it must not be a branch here. */
        *writer->out = (uint8_t)(writer->run | (uint8_t)header >> 4);
        uint8_t run = writer->run | (surprise ? 0xf0 : 0);
        writer->out += __builtin_add_overflow(run, (uint8_t)16, &writer->run);
    }
}

/* Codes the other records. `before` is NULL for a chunk's first. */
void flow_put_rare(struct flow_writer *writer, struct flow_link *before, const struct edge *edge,
                   uint32_t header, bool is_blocks_first);

void flow_finish(struct flow_codec *codec, struct flow_writer writer, const struct records *records,
                 int level, struct buffer *body);

/* Fills in the edges and steps of `records`. False if the body is malformed or a block is missing. */
bool flow_decode(struct flow_codec *codec, struct cursor body, uint32_t step_count, block_source *source,
                 void *context, struct records *records);

void flow_codec_free(struct flow_codec *codec);

#endif
