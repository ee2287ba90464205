/* loaded_chunk.h: unpacks a chunk into its records and events. Loading does all the checking, so nothing of a
 * chunk is handed out unless all of it is sound. Use a loader from one thread at a time; any number of
 * loaders may work on one trace at once. */
#ifndef FURROW_TRACE_READ_LOADED_CHUNK_H
#define FURROW_TRACE_READ_LOADED_CHUNK_H

#include "trace/codec/records.h"
#include "trace/read/trace.h"

struct loaded_chunk {
    struct trace *trace;
    struct chunk chunk;
    struct records
        records;          /* The edges and steps from DECODE_FLOW on, and the values with DECODE_ACCESSES. */
    struct cursor events; /* For event_stream_start. */
    struct cursor stretches; /* As its head lists them, for stretch_decode. */
};

/* The time of a stamp in the chunk that follows something dated `earliest_ns`. */
uint64_t loaded_chunk_time_ns(const struct loaded_chunk *loaded, uint64_t ticks, uint64_t earliest_ns);

struct chunk_loader;

struct chunk_loader *chunk_loader_new(struct trace *trace); /* The trace must outlive it. */
void chunk_loader_free(struct chunk_loader *loader);

/* The result belongs to the loader, and holds until the next call. A damaged chunk gives NULL, and joins the
 * trace's list of damage. */
const struct loaded_chunk *chunk_loader_load(struct chunk_loader *loader, const struct chunk *chunk,
                                             enum decode_depth depth, GError **error);
/* Frees the working memory of the codecs. The loaded chunk stays. */
void chunk_loader_trim(struct chunk_loader *loader);

#endif
