/* space_ends.h: finds the address spaces that no process runs in any more, as a scan passes through the trace
 * in time order. No event says so. Use it from one thread at a time. All zeros is empty. */
#ifndef FURROW_SCAN_MEMORY_SPACE_ENDS_H
#define FURROW_SCAN_MEMORY_SPACE_ENDS_H

#include "base/map64.h"
#include "trace/read/trace.h"

struct space_ends {
    struct map64 running; /* From an image to its space, plus 1. */
    size_t left_count;    /* In `running`, after the last search. */
    struct buffer ended;  /* Of uint32_t: the spaces that have not been taken. */
};

void space_ends_clear(struct space_ends *ends);

/* Call it for each image that the scan meets. Now and then it searches for those that have ended. */
void space_ends_add(struct space_ends *ends, const struct trace *trace, uint32_t image, uint32_t space,
                    uint64_t now_ns);

/* Each space comes once, some time after its end. One must be waiting. */
static inline uint32_t space_ends_take(struct space_ends *ends)
{
    ends->ended.size -= sizeof(uint32_t);
    return *(const uint32_t *)(ends->ended.bytes + ends->ended.size);
}

#endif
