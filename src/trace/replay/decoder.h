/* decoder.h: reads a chunk in batches. Use a decoder from one thread at a time; any number of decoders may
 * work on one trace at once.
 *
 *     for each chunk:
 *         if (decoder_load(decoder, chunk, DECODE_ACCESSES, NULL))
 *             while (decoder_accesses(decoder, batch))
 *                 for (size_t i = 0; i < batch->count; i++)
 *                     touch(batch->address[i], batch->size[i]);
 *
 * Events, steps and accesses each have a position of their own in the loaded chunk. */
#ifndef FURROW_TRACE_REPLAY_DECODER_H
#define FURROW_TRACE_REPLAY_DECODER_H

#include "model/log.h"
#include "trace/read/trace.h"
#include "trace/replay/access_batch.h"

/* One run of a block, from its first instruction. The block lives until the next chunk is loaded. */
struct step {
    const struct block *block;
    uint32_t instruction_count;
    bool taken; /* The last of them transferred control. */
};

struct decoder;
struct loaded_chunk;

struct decoder *decoder_new(struct trace *trace); /* The trace must outlive it. */
void decoder_free(struct decoder *decoder);       /* Accepts NULL. */

/* Unpacks and checks one of the trace's chunks, so that the calls below cannot fail. A damaged chunk yields
 * nothing, and joins the trace's list of damage. */
bool decoder_load(struct decoder *decoder, const struct chunk *chunk, enum decode_depth depth,
                  GError **error);

/* The chunk as trace/read/loaded_chunk.h has it; NULL if it was damaged. */
const struct loaded_chunk *decoder_loaded(const struct decoder *decoder);
/* Frees the memory that only loading needs. */
void decoder_trim(struct decoder *decoder);

/* These return false or 0 at the end of the chunk. */
bool decoder_event(struct decoder *decoder, struct event *event);
size_t decoder_steps(struct decoder *decoder, struct step *steps, size_t capacity);
bool decoder_accesses(struct decoder *decoder, struct access_batch *batch);

#endif
