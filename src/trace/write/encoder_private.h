/* encoder_private.h: what encoder.c shares with its hot loops. */
#ifndef FURROW_TRACE_WRITE_ENCODER_PRIVATE_H
#define FURROW_TRACE_WRITE_ENCODER_PRIVATE_H

#include "trace/codec/event_codec.h"
#include "trace/codec/flow_codec.h"
#include "trace/codec/stretch_codec.h"
#include "trace/codec/values/value_codec.h"
#include "trace/write/encoder.h"

enum { UNCOMMON = UINT8_MAX, LOG_PREFETCH_BYTES = 2048 /* Another core has written the log. */ };

/* All that the hot loops need of an edge. A large program has tens of thousands in each chunk. */
struct hot_edge {
    struct flow_link link;
    uint32_t runs;
    uint8_t instruction_count;
    uint8_t common_count; /* Its number of values; or UNCOMMON if the hot loops must not take its records. */
};

struct encoder {
    enum compression compression;
    /* By log id: the block's first edge << 4 | its number of exits, or 0. Only touched pages take memory. */
    uint32_t *known_blocks;
    struct buffer known_ids; /* Of uint32_t: those that are not 0. */

    size_t room_bytes; /* The arrays suffice for a log of this size. */
    struct records records;
    struct buffer hot_edges;
    struct flow_writer flow;
    uint32_t latest_edge;
    enum record_width width; /* That of the chunk before. */

    struct shared_values *shared_values;
    uint64_t *shared_area; /* The values of the records, if they lie in shared memory. */
    struct buffer samples; /* Of uint64_t: for each sampled record, its edge and its values. */

    uint64_t varying[ACCESS_KINDS];
    struct stretch_encoder stretches;
    bool has_events;
    uint32_t steps_before_end, values_before_end; /* Before the last dated event. */
    uint64_t start_ticks, end_ticks;
    unsigned large_chunks;

    struct event_codec event_codec;
    struct flow_codec flow_codec;
    struct value_codec value_codec;
};

struct log_cursor {
    const uint8_t *at, *end;
    const uint8_t *next_sample;
    block_lookup *lookup;
    void *context;
    uint64_t instructions;
};

static inline uint32_t log_read_header(const uint8_t *at)
{
    uint32_t header = load_u32(at);
    __asm__("" : "+r"(header)); /* Keeps the compiler from reading it a second time. */
    return header;
}

static inline struct hot_edge *encoder_hot_edges(const struct encoder *encoder)
{
    return (struct hot_edge *)encoder->hot_edges.bytes;
}

/* Takes ordinary records of known blocks, and stops at any other. A block's record must have come before. */
void encoder_scan_common(struct encoder *encoder, struct log_cursor *in);

#endif
