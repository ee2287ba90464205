/* trace_private.h: the insides of a trace and of a decoder, for the files of this folder. */
#ifndef FURROW_TRACE_READ_TRACE_PRIVATE_H
#define FURROW_TRACE_READ_TRACE_PRIVATE_H

#include "trace/codec/records.h"
#include "trace/read/catalog.h"
#include "trace/replay/decoder.h"

struct trace {
    GMappedFile *mapping; /* NULL for a trace in memory. */
    struct container container;
    struct catalog catalog;
    struct live *live;   /* NULL for a file. */
    struct loans *loans; /* Likewise. */
    struct routine_store *routines;
    GMutex lock; /* Guards the tables of symbols, and a live trace's catalog while it grows. */
};

struct trace *trace_new(void); /* Its container and catalog are left to the caller. */
bool trace_check_header(struct cursor file, const char *name, GError **error);
void live_free(struct live *live); /* Accepts NULL. */

/* Names a chunk's damage, with the thread and the instructions that it costs. Returns the line. */
const char *trace_damage_chunk(struct trace *trace, const struct chunk *chunk, const char *cause);

/* A chunk that has been unpacked and checked. */
struct loaded_chunk {
    const struct trace *trace;
    struct chunk chunk;
    struct records records;
    struct cursor events;
};

const struct loaded_chunk *decoder_loaded(const struct decoder *decoder);
/* Frees the memory that only loading needs. */
void decoder_trim(struct decoder *decoder);

/* The time of a stamp in the chunk that follows something dated `earliest_ns`. */
uint64_t loaded_chunk_time_ns(const struct loaded_chunk *loaded, uint64_t ticks, uint64_t earliest_ns);

#endif
