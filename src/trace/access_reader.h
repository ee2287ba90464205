/* access_reader.h: turns a loaded chunk into batches of accesses, quickly. */
#ifndef FURROW_TRACE_ACCESS_READER_H
#define FURROW_TRACE_ACCESS_READER_H

#include "trace/access_plan.h"
#include "trace/player.h"

/* All zeros is ready to be started. Its memory is kept from chunk to chunk. */
struct access_reader {
    struct access_plan plan;
    struct player player; /* Holds the position, and plays the records that have no plan. */
    struct expansion expansion;
};

void access_reader_start(struct access_reader *reader, const struct loaded_chunk *loaded);
void access_reader_fill(struct access_reader *reader, struct access_batch *batch); /* Empty at the end. */
void access_reader_free(struct access_reader *reader);

#endif
