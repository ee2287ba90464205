/* ended_spaces.h: tells a model which flat addresses will never be used again, and when it pays to drop them
 * from a table. Use it from one thread at a time. All zeros is empty. */
#ifndef FURROW_ANALYSIS_SUPPORT_ENDED_SPACES_H
#define FURROW_ANALYSIS_SUPPORT_ENDED_SPACES_H

#include "analysis/support/references.h"

/* Addresses with the top bit are common ones, or the kernel's. */
enum { PLAIN_SPACES = 1 << (63 - SPACE_SHIFT) };

struct ended_spaces {
    uint64_t bits[PLAIN_SPACES / 64];
};

/* Returns whether the batch had news. */
static inline bool ended_spaces_note(struct ended_spaces *ended, const struct batch *batch)
{
    if (G_LIKELY(!batch->memory.has_ended_space) || batch->memory.ended_space >= PLAIN_SPACES)
        return false;
    ended->bits[batch->memory.ended_space / 64] |= UINT64_C(1) << batch->memory.ended_space % 64;
    return true;
}

static inline bool ended_spaces_hold(const struct ended_spaces *ended, uint64_t flat_address)
{
    uint64_t space = flat_address >> SPACE_SHIFT;
    return space < PLAIN_SPACES && (ended->bits[space / 64] >> space % 64 & 1);
}

/* Of a table that the last dropping left with `left_count` lines. */
static inline bool is_worth_dropping(const struct map64 *lines, size_t left_count)
{
    enum { FEW_LINES = 1 << 15 };
    return lines->count > left_count + left_count / 2 + FEW_LINES;
}

#endif
