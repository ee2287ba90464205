/* routine_list.h: holds the machine code that stands in for a chunk's plan. trace/replay/jit makes that code.
 */
#ifndef FURROW_TRACE_REPLAY_PLAN_ROUTINE_LIST_H
#define FURROW_TRACE_REPLAY_PLAN_ROUTINE_LIST_H

#include "base/bytes.h"

/* Pages of code. They are unmapped when the last reference goes, on any thread. */
struct routine_arena {
    uint8_t *bytes;
    size_t size_bytes;
    int references;
};

/* Reserves pages that cannot be touched yet. NULL if there is no room. */
struct routine_arena *routine_arena_new(size_t size_bytes);
void routine_arena_release(struct routine_arena *arena);

/* The routines of one chunk. All zeros is empty. */
struct routine_list {
    struct buffer by_edge;       /* Of struct routine. */
    struct routine_arena *arena; /* A reference, which keeps their code. */
};

void routine_list_free(struct routine_list *list);

#endif
