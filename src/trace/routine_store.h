/* routine_store.h: the routines of a trace's edges. An edge gets one when it has run often enough to pay for
 * it, and keeps it from chunk to chunk. Any thread may use a store. */
#ifndef FURROW_TRACE_ROUTINE_STORE_H
#define FURROW_TRACE_ROUTINE_STORE_H

#include "trace/routine.h"

/* For one edge of a chunk. */
struct routine {
    routine_code *code; /* Its groups lie right before it. */
    uint64_t pc;
    uint16_t access_count; /* NO_PLAN if the edge must be played operation by operation. */
    uint8_t instruction_count, value_count;
};

struct routine_store;

struct routine_store *routine_store_new(void);
void routine_store_free(struct routine_store *store);

/* Fills `routines` with one for each edge. False if the chunk is better run by plans: the processor or the
 * system does not allow routines, or the store is full. */
bool routine_store_link(struct routine_store *store, const struct records *records, struct buffer *routines);

#endif
