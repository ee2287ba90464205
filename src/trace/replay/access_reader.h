/* access_reader.h: turns a loaded chunk into batches of accesses, quickly. */
#ifndef FURROW_TRACE_REPLAY_ACCESS_READER_H
#define FURROW_TRACE_REPLAY_ACCESS_READER_H

#include "trace/replay/access_batch.h"
#include "trace/replay/jit/routine_store.h"
#include "trace/replay/player.h"

struct access_reader {
    struct access_plan *plan;
    struct player player; /* Holds the position, and plays the records that have no plan. */
    struct expansion expansion;
};

void access_reader_start(struct access_reader *reader, const struct loaded_chunk *loaded,
                         struct access_plan *plan);
/* Goes forward to that instruction of that record. */
void access_reader_seek(struct access_reader *reader, uint32_t step, unsigned instruction);
/* The batch is empty at the end. Returns how many of the chunk's instructions it reaches; only in a record
 * with a string or a mask may the last of them have more accesses in the next batch. */
uint64_t access_reader_fill(struct access_reader *reader, struct access_batch *batch);

#endif
