/* flight.h: a flight recorder. It holds the newest chunks in memory, and of those that it drops, the objects
 * that are still live (see retention.h). Each chunk must start with the call stack, and state it before each
 * allocation. Use it from one thread at a time. */
#ifndef FURROW_TRACE_WRITE_FLIGHT_H
#define FURROW_TRACE_WRITE_FLIGHT_H

#include "arch/arch.h"
#include "model/model.h"
#include "trace/write/encoded_chunk.h"

struct flight;

struct flight *flight_new(const struct arch *arch, uint64_t limit_bytes, enum compression compression);

/* Images and threads are numbered as the writer does. */
void flight_add_image(struct flight *flight, const struct image_start *start);
void flight_add_thread(struct flight *flight, const struct thread_start *thread);
void flight_add_chunk(struct flight *flight, uint32_t thread,
                      const struct encoded_chunk *chunk); /* Copies it. */
void flight_end_thread(struct flight *flight, uint32_t number, uint64_t ticks);

struct writer;

/* Writes the held chunks, the retained events and a note on what was dropped. The writer must have stopped
 * sending its chunks here. Frees the flight recorder. */
void flight_finish(struct flight *flight, struct writer *writer);

#endif
