/* rows.h: reads records one at a time, with their times: of one thread, or of several in time order.
 *
 * An instruction is its fetch row, then a row for each data access. A row's time does not depend on where
 * reading began, and never decreases. Damaged chunks are passed over, and join the trace's list of damage.
 * Use a reader or a merge from one thread at a time. The trace must outlive it. */
#ifndef FURROW_TRACE_ROWS_H
#define FURROW_TRACE_ROWS_H

#include "trace/decoder.h"

struct row {
    uint32_t thread; /* Indexes trace_info.threads. */
    uint64_t instr;
    uint64_t time_ns;
    uint32_t window;
    bool warmup;
    const struct event *event; /* If not NULL the row is this event, and the fields below mean nothing. */

    enum access_kind kind;
    uint32_t size;    /* For a fetch, the instruction's length. */
    uint64_t address; /* For a fetch, pc. */
    uint64_t pc;
    const struct block *block;
    const struct instruction *instruction; /* Its bytes are at block->code + instruction->code_offset. */
};

/* Instructions `from` up to, but not including, `from + count` of a thread. An event belongs to the
 * instruction that follows it. */
struct row_range {
    uint64_t from;
    uint64_t count; /* UINT64_MAX for all. */
    bool events;    /* Whether events get rows. */
};

/* Where the thread's rows in that range begin, or NULL if there can be none. */
const struct chunk *row_range_first_chunk(const struct trace *trace, uint32_t thread,
                                          const struct row_range *range);

struct row_reader;

struct row_reader *row_reader_new(struct trace *trace, uint32_t thread, const struct row_range *range);
/* The row is valid until the next call. NULL follows the last. */
const struct row *row_reader_next(struct row_reader *reader);
void row_reader_free(struct row_reader *reader); /* Accepts NULL. */

struct row_merge;

/* The same range of each of `threads`. At equal times the thread with the lower index comes first. Only
 * threads that are alive at the current row's time take memory. */
struct row_merge *row_merge_new(struct trace *trace, const uint32_t *threads, size_t thread_count,
                                const struct row_range *range);
const struct row *row_merge_next(struct row_merge *merge); /* As row_reader_next. */
void row_merge_free(struct row_merge *merge);              /* Accepts NULL. */

#endif
