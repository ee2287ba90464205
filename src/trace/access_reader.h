/* access_reader.h: turns a loaded chunk into batches of accesses, quickly. */
#ifndef FURROW_TRACE_ACCESS_READER_H
#define FURROW_TRACE_ACCESS_READER_H

#include "trace/player.h"

/* All zeros is ready to be started. Its memory is kept from chunk to chunk. */
struct access_reader {
    struct player player; /* Holds the position, and plays the records that have no plan. */
    struct expansion expansion;
    struct buffer plans, terms;
    uint32_t carried; /* The registers that some block reads before it writes them. */
};

void access_reader_start(struct access_reader *reader, const struct loaded_chunk *loaded);
void access_reader_fill(struct access_reader *reader, struct access_batch *batch); /* Empty at the end. */
void access_reader_free(struct access_reader *reader);

#endif
