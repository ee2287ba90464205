/* encoded_chunk.h: what the encoder hands to the writer. */
#ifndef FURROW_TRACE_WRITE_ENCODED_CHUNK_H
#define FURROW_TRACE_WRITE_ENCODED_CHUNK_H

#include "base/bytes.h"
#include "model/counts.h"

struct encoded_chunk {
    struct counts counts;
    uint64_t start_ticks, end_ticks;
    uint32_t step_count;
    struct buffer stretches; /* As in stretch_codec.h. */
    struct buffer body;
};

#endif
