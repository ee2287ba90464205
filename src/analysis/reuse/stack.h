/* stack.h: an LRU stack that tells the exact depth of any line, in memory that follows the number of lines.
 *
 * Each use of a line takes the next *stamp*, and gives up the line's last. A line's depth is the number of
 * stamps in use after its own: a bitmap holds them, and a Fenwick tree counts them word by word. The newest
 * words stay out of the tree, since most reuse is near. When the stamps run out they are renumbered.
 *
 * A line that is removed leaves a *hole*, which keeps its stamp: a cache of any size has an empty way there.
 * The next line from deeper down fills the highest hole, and leaves one where it was.
 *
 * A line that is *retired* will not be used again, but still lies above older ones. It has neither an entry
 * nor a stamp: each stamp that is older than the last renumbering knows how many such lines are above it. */
#ifndef FURROW_ANALYSIS_REUSE_STACK_H
#define FURROW_ANALYSIS_REUSE_STACK_H

#include "base/map64.h"

#include <glib.h>
#include <stdbool.h>

#define DEPTH_NEW UINT64_MAX

/* A line's entry holds its stamp, and above that a mark that is the caller's own and starts as 0. */
enum { STAMP_BITS = 40, STACK_OPEN_WORDS = 4 };
#define STAMP_MASK ((UINT64_C(1) << STAMP_BITS) - 1)
#define STAMP_REMOVED STAMP_MASK

/* All zeros is empty. */
struct lru_stack {
    struct map64 lines;
    uint64_t *bits, *tree;
    uint64_t next_stamp, stamp_limit;
    uint64_t closed_words, closed_count; /* The words that the tree covers, and the stamps in them. */
    uint64_t stamp_count;                /* Those in use. */
    GSequence *holes;                    /* Their stamps, in order; or NULL. */
    uint64_t highest_hole;               /* Or 0. */
    uint64_t *retired_above;             /* By stamp, below `retired_limit`; later ones have none. */
    uint64_t retired_limit;
};

void lru_stack_clear(struct lru_stack *stack);

/* Moves the line to the top, and returns how many lines were above it, or DEPTH_NEW. *entry is valid until
 * the next call. */
uint64_t lru_stack_use(struct lru_stack *stack, uint64_t line, uint64_t **entry);
/* The line's next use finds it new. `lines` gains an entry if `entry` is not NULL, as above. */
void lru_stack_remove(struct lru_stack *stack, uint64_t line, uint64_t **entry);

typedef bool line_test(const void *context, uint64_t line);
/* Retires the lines that pass the test. It takes time by the number of all lines. */
void lru_stack_retire(struct lru_stack *stack, line_test *is_gone, const void *context);

#endif
