/* space_ends.h: finds the address spaces that no process runs in any more, as a scan passes through the trace
 * in time order. No event says so. Use it from one thread at a time. All zeros is empty. */
#ifndef FURROW_SCAN_MEMORY_SPACE_ENDS_H
#define FURROW_SCAN_MEMORY_SPACE_ENDS_H

#include "base/map64.h"
#include "trace/read/trace.h"

struct endings {
    struct map64 running; /* From an image to its space, plus 1. */
    size_t left_count;    /* In `running`, after the last search. */
    struct buffer ended;  /* Of uint32_t: the spaces that have not been taken. */
};

void endings_clear(struct endings *endings);

/* Call it for each image that the scan meets. Now and then it searches for those that have ended. */
void endings_add(struct endings *endings, const struct trace *trace, uint32_t image, uint32_t space,
                 uint64_t now_ns);

/* Each space comes once, some time after its end. One must be waiting. */
static inline uint32_t endings_take(struct endings *endings)
{
    endings->ended.size -= sizeof(uint32_t);
    return *(const uint32_t *)(endings->ended.bytes + endings->ended.size);
}

/* Whether all its threads ended so long before then that none of their records can follow. */
bool image_has_ended(const struct trace *trace, uint32_t image, uint64_t now_ns);

#endif
