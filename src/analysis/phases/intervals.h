/* intervals.h: cuts each selected thread into intervals of one length. As in SimPoint, an interval is a
 * vector of how many instructions each basic block ran, projected at random to a few dimensions. Warm-up is
 * not counted. Memory follows the number of intervals, and not their length. */
#ifndef FURROW_ANALYSIS_PHASES_INTERVALS_H
#define FURROW_ANALYSIS_PHASES_INTERVALS_H

#include "analysis/flow/path_profile.h"
#include "analysis/phases/clustering.h"
#include "analysis/phases/tally.h"
#include "analysis/support/places.h"

enum { MAX_INTERVALS = 1000000 };

/* A function or path, and its share of an interval or a phase. */
struct item_share {
    uint32_t item;
    float share;
};

/* A range of intervals.shares: all that ran at least 0.05% of one interval. */
struct share_range {
    guint first, count;
};

struct interval {
    uint32_t thread;
    uint64_t from, end, instructions; /* As in struct item_vector. */
    struct point point;
    struct share_range functions, paths;
};

struct interval_options {
    uint64_t length;
    bool with_paths;
    vector_sink *on_vector; /* Or NULL. Its items are the ids of basic blocks. */
    void *context;
};

struct intervals {
    uint64_t length;
    const struct interval *all; /* Thread by thread. */
    size_t count;
    GPtrArray *function_names;    /* By item. */
    struct path_profile *profile; /* Its paths are the items; NULL without `with_paths`. */
    struct places *places;
    GArray *storage, *shares;
};

static inline const struct item_share *intervals_share(const struct intervals *intervals,
                                                       struct share_range range, guint index)
{
    return &g_array_index(intervals->shares, struct item_share, range.first + index);
}

/* SimPoint's 10 million or, if a file's selected range is short, a power of ten that gives 100 intervals.
 */
uint64_t intervals_usual_length(const struct selection *selection, const struct criteria *criteria);

/* Fails if there are no instructions, or too many intervals. The trace must outlive the result. */
struct intervals *intervals_read(struct selection *selection, const struct interval_options *options,
                                 GError **error);
void intervals_free(struct intervals *intervals); /* Accepts NULL. */

#endif
