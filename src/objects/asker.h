/* asker.h: finds the function that asked for a heap block: the innermost on its stack that is neither part of
 * a runtime nor a wrapper. A wrapper takes the size from its caller, and returns the block without filling or
 * storing it. */
#ifndef FURROW_OBJECTS_ASKER_H
#define FURROW_OBJECTS_ASKER_H

#include "model/event.h"
#include "objects/call_sites.h"

struct asker {
    const struct call_frame *frame; /* NULL if the whole stack is in runtimes; then the rest is too. */
    const struct call_site *site;   /* That of the frame, or of a tail call below it. */
    const struct site_function *function;
};

/* `wrappers` is of struct name_pattern: further functions to look through. */
struct asker asker_find(struct call_sites *sites, const GPtrArray *wrappers, enum allocator allocator,
                        const struct call_frame *stack);

#endif
