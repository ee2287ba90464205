/* encoder.h: turns one buffer of raw log into one chunk. Use an encoder from one thread at a time. */
#ifndef FURROW_TRACE_WRITE_ENCODER_H
#define FURROW_TRACE_WRITE_ENCODER_H

#include "model/block.h"
#include "model/model.h"

struct encoder;
struct encoded_chunk;
struct shared_values;

/* The block that a log calls `log_id`, or NULL if there is none. Asked once a chunk for each block. */
typedef const struct block *block_lookup(void *context, uint32_t log_id);

struct encoder *encoder_new(enum compression compression);
void encoder_free(struct encoder *encoder); /* Accepts NULL. */

/* From now on values may go through shared memory, so the chunks are only for the reader that has it too. */
void encoder_share_values(struct encoder *encoder, struct shared_values *shared_values);

/* For when the program waits for the encoder: COMPRESSION_FAST then trades some bytes for time. */
void encoder_hurry(struct encoder *encoder, bool hurries);

/* Takes in the records of `log` that start below `size_bytes`. The last may reach past it, into the
 * LOG_READ_SLACK bytes that must be readable there. Afterwards the encoder no longer needs `log`.
 *
 * The log is untrusted, and may change while it is read. At the first record that is impossible this
 * returns false, and keeps those before it. */
bool encoder_scan(struct encoder *encoder, const uint8_t *log, size_t size_bytes, block_lookup *lookup,
                  void *context);

/* Tells what followed a sample of the scanned records, and then how often each exit was taken. Of chunks with
 * very many exits, where this costs a good part of the encoding, it passes over most. */
struct profile_listener {
    void (*count)(void *context, const struct block *block, unsigned exit, uint32_t runs);
    void (*sample)(void *context, const struct block *block, unsigned exit, const struct block *next);
};
void encoder_profile(struct encoder *encoder, const struct profile_listener *listener, void *context);

/* Tells the values of a sample of the scanned records. */
typedef void value_listener(void *context, const struct block *block, const uint64_t *values, unsigned count);
void encoder_profile_values(const struct encoder *encoder, value_listener *listener, void *context);

/* Compresses what was scanned. The caller owns the result, which is NULL if there was no record. */
struct encoded_chunk *encoder_finish(struct encoder *encoder);

uint64_t encoded_chunk_instructions(const struct encoded_chunk *chunk);
void encoded_chunk_free(struct encoded_chunk *chunk); /* Accepts NULL. */

#endif
