/* prepared_chunk.h: a chunk, with all that can be worked out from it alone. Any core may prepare one. */
#ifndef FURROW_SCAN_CHUNKS_PREPARED_CHUNK_H
#define FURROW_SCAN_CHUNKS_PREPARED_CHUNK_H

#include "scan/chunks/chunk_plan.h"
#include "trace/replay/access_reader.h"
#include "trace/replay/fast_forward.h"
#include "trace/replay/timeline.h"

/* All zeros is ready to be prepared. Its memory is kept from chunk to chunk. */
struct prepared_chunk {
    const struct chunk *chunk;
    enum need need;
    struct held_locks locks; /* A guess at what its thread holds; the reader puts the next guess here. */
    bool sound;
    bool has_moves, has_stamps, has_atomics;
    struct decoder *decoder;
    struct access_plan plan;
    struct access_reader accesses;
    bool is_played; /* By the reader, with these. */
    struct routine_list routines;
    struct timeline timeline;

    /* Of struct move, in order, with an `order` of UINT32_MAX behind them. */
    struct buffer moves;
    bool has_more_moves;
    struct player move_player;

    struct access_batch *batch; /* For the reader's use; or NULL. */
};

void prepared_chunk_fill(struct prepared_chunk *prepared, const struct selection *selection,
                         const struct decode_request *request);
/* Replaces the moves by the next ones. */
void prepared_chunk_more_moves(struct prepared_chunk *prepared);
void prepared_chunk_free(struct prepared_chunk *prepared);

#endif
