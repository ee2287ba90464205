/* routine_store.h: the routines of a trace's edges. An edge gets one when it has run often enough to pay for
 * it, and keeps it from chunk to chunk. Any thread may use a store. */
#ifndef FURROW_TRACE_REPLAY_JIT_ROUTINE_STORE_H
#define FURROW_TRACE_REPLAY_JIT_ROUTINE_STORE_H

#include "trace/read/trace.h"
#include "trace/replay/jit/routine.h"

/* For one edge of a chunk. */
struct routine {
    routine_code *code; /* Another maker than `address_routines` says itself how to call it. */
    uint64_t pc;
    uint16_t access_count; /* NO_PLAN if the edge must be played operation by operation. */
    uint8_t instruction_count, value_count;
    bool orders; /* As in struct edge_plan. */
};

/* Group `number` of an address routine that has code. */
static inline const struct fixed_group *routine_group(const struct routine *routine, size_t number)
{
    return (const struct fixed_group *)(uintptr_t)routine->code - 1 - number;
}

/* Runs an address routine that has code. */
HOT_BODY void routine_run(const struct routine *routine, uint64_t *registers, const uint64_t *values,
                          uint64_t *addresses, uint64_t cells[CELL_COUNT])
{
    registers[REGISTER_PC] = routine->pc;
    routine->code(registers, values, addresses, cells);
}

struct routine_store;

struct routine_store *routine_store_new(const struct routine_maker *maker);
void routine_store_free(struct routine_store *store);
/* The store of `address_routines` that all readers of the trace share. The trace owns it. */
struct routine_store *trace_routines(struct trace *trace);

/* Lists a struct routine for each edge. False if the processor or the system does not allow routines. */
bool routine_store_list(struct routine_store *store, const struct records *records,
                        struct routine_list *list);
size_t routine_store_bytes(struct routine_store *store); /* Of its present code and tables. */

/* For a store of `address_routines`. */
static inline void routine_store_link(struct routine_store *store, const struct records *records,
                                      struct access_plan *plan)
{
    plan->has_routines = routine_store_list(store, records, &plan->routines);
}

#endif
