/* string_reads.h: the C library's string functions read whole vectors, past the bytes that matter. Checked as
 * they are, such reads would race with the string's neighbours. This module tells them from the reads of a
 * copy. */
#ifndef FURROW_ANALYSIS_RACES_CODE_STRING_READS_H
#define FURROW_ANALYSIS_RACES_CODE_STRING_READS_H

#include "scan/scan.h"

/* How much of an access is checked. */
enum extent {
    EXTENT_ALL,
    EXTENT_FIRST_BYTE,
    EXTENT_FIRST_LANE, /* The first byte, and only if string_read_is_first_lane. */
    EXTENT_NONE,
};

enum { HISTORY_RUNS = 8 };

/* A thread's last runs, since its last call or return. Threads take turns so often that even the first few
 * instructions of a function can lie in several batches. */
struct run_history {
    struct past_run {
        uint32_t block_id; /* The block may be of an earlier chunk. */
        uint8_t first, count;
    } runs[HISTORY_RUNS];
    unsigned count;
    bool starts_function;
};

void run_history_append(struct run_history *history, const struct run *runs, size_t count);

/* `transfer` ends the batch. */
static inline void run_history_extend(struct run_history *history, const struct batch *batch,
                                      enum transfer transfer)
{
    if (transfer < TRANSFER_CALL) {
        run_history_append(history, batch->flow.runs, batch->flow.run_count);
        return;
    }
    history->count = 0;
    history->starts_function = transfer < TRANSFER_RETURN;
}

/* For a read by the C library. A search is checked at its first byte if it reads through an argument of its
 * function, and otherwise not at all. `history` ends before the batch. */
enum extent string_read_extent(struct trace *trace, const struct batch *batch, size_t access,
                               const struct run_history *history);
/* A masked read is one access for each run of lanes. strcmp masks out the other string's zeros, so that all
 * runs but one that starts the vector lie past the terminator. */
bool string_read_is_first_lane(const struct batch *batch, size_t access);

#endif
