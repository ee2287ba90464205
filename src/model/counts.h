/* counts.h: how much a part of a trace holds. */
#ifndef FURROW_MODEL_COUNTS_H
#define FURROW_MODEL_COUNTS_H

#include <stdint.h>

/* Prefetches and flushes are neither reads nor writes. */
struct counts {
    uint64_t instructions, reads, writes;
};

static inline void counts_add(struct counts *sum, const struct counts *part)
{
    sum->instructions += part->instructions;
    sum->reads += part->reads;
    sum->writes += part->writes;
}

#endif
