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

/* Each depth includes those before it, and takes longer. */
enum decode_depth { DECODE_EVENTS, DECODE_FLOW, DECODE_ACCESSES };

/* One run of a block, from its first instruction. The block lives until the next chunk is loaded. */
struct step {
    const struct block *block;
    uint32_t instruction_count;
    bool taken; /* The last of them transferred control. */
};

enum { ACCESS_BATCH_CAPACITY = 2048 };

/* Data accesses in program order, as columns. There are no fetches: steps give those. */
struct access_batch {
    size_t count;
    uint64_t address[ACCESS_BATCH_CAPACITY];
    uint64_t pc[ACCESS_BATCH_CAPACITY];
    uint64_t instr[ACCESS_BATCH_CAPACITY];
    uint32_t size[ACCESS_BATCH_CAPACITY];
    uint8_t kind[ACCESS_BATCH_CAPACITY]; /* enum access_kind */
    uint8_t slack[8];                    /* So that any column can be read a vector at a time. */
};

/* The first access, from `first` on, whose instruction is not before `instr`; or `count`. */
static inline size_t accesses_before(const uint64_t *instrs, size_t first, size_t count, uint64_t instr)
{
    enum { STRIDE = 16 };
    while (first + STRIDE <= count && instrs[first + STRIDE - 1] < instr)
        first += STRIDE;
    if (first + STRIDE > count) {
        while (first < count && instrs[first] < instr)
            first++;
        return first;
    }
    for (size_t step = STRIDE / 2; step > 0; step /= 2)
        first += step & -(size_t)(instrs[first + step - 1] < instr);
    return first;
}

struct decoder;

struct decoder *decoder_new(struct trace *trace); /* The trace must outlive it. */
void decoder_free(struct decoder *decoder);       /* Accepts NULL. */

/* Unpacks and checks one of the trace's chunks, so that the calls below cannot fail. A damaged chunk yields
 * nothing, and joins the trace's list of damage. */
bool decoder_load(struct decoder *decoder, const struct chunk *chunk, enum decode_depth depth,
                  GError **error);

/* These return false or 0 at the end of the chunk. */
bool decoder_event(struct decoder *decoder, struct event *event);
size_t decoder_steps(struct decoder *decoder, struct step *steps, size_t capacity);
bool decoder_accesses(struct decoder *decoder, struct access_batch *batch);

#endif
