/* chunk_plan.h: which chunks a scan must read, and how thoroughly. */
#ifndef FURROW_SCAN_CHUNKS_CHUNK_PLAN_H
#define FURROW_SCAN_CHUNKS_CHUNK_PLAN_H

#include "select/selection_private.h"

/* Each includes those before it. */
enum need {
    NEED_NOTHING,
    NEED_EVENTS,
    NEED_STACK,
    NEED_SCOPE, /* Some of the chunk may be in scope. Its stack is followed only if the scan has a use for it.
                 */
};

/* What a scan does, given what was wanted of it and what its selection needs. */
struct purpose {
    struct scan_request request;
    bool for_cutting;
    bool stacks;                    /* It follows the stacks of the threads in scope. */
    bool history;                   /* It takes in all earlier events of the selected processes. */
    bool allocation_stacks;         /* And their stacks. */
    struct routine_store *routines; /* Of a reader that plays the records itself; or NULL. */
};

static inline bool is_exact_order(enum scan_order order)
{
    return order == SCAN_EXACT_TIME_ORDER || order == SCAN_START_TIME_ORDER;
}

/* For each of a file's trace_info.chunks, an enum need. Free it with g_free. */
uint8_t *itinerary_of_file(struct selection *selection, const struct purpose *purpose);
/* In a live trace any thread may yet turn out to matter. */
enum need itinerary_of_live_chunk(struct selection *selection, const struct purpose *purpose,
                                  const struct chunk *chunk);

#endif
