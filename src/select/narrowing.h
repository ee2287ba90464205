/* narrowing.h: a *part* of a selection of a file, for one of many questions that are put to it: an SQL query,
 * or a seek of the library. A part is a selection too, and its records have the same times as in the whole.
 */
#ifndef FURROW_SELECT_NARROWING_H
#define FURROW_SELECT_NARROWING_H

#include "select/selection.h"

/* Both ends are included. */
struct bounds {
    int64_t low, high;
};

#define UNBOUNDED ((struct bounds){INT64_MIN, INT64_MAX})

static inline bool bounds_hold(struct bounds bounds, int64_t value)
{
    return value >= bounds.low && value <= bounds.high;
}

struct narrowing {
    struct bounds pid, tid, thread, image, instr; /* `thread` and `image` index trace_info. */
    struct bounds time_ns, address; /* These only save work: records outside them may come too. */
    unsigned kinds;                 /* Of KIND_BIT. */
};

#define NO_NARROWING                                                                                         \
    ((struct narrowing){UNBOUNDED, UNBOUNDED, UNBOUNDED, UNBOUNDED, UNBOUNDED, UNBOUNDED, UNBOUNDED,         \
                        UINT_MAX})

/* `whole` must outlive the part, which selection_free frees. Under --shared, read only one at a time. */
struct selection *selection_narrow(struct selection *whole, const struct narrowing *narrowing);
/* What made the part; NULL if the selection is no part. */
const struct narrowing *selection_narrowing(const struct selection *selection);
/* What the part was made of; the selection itself if it is no part. */
struct selection *selection_whole(struct selection *selection);

bool selection_is_shared(const struct selection *selection);
/* A new selection: all of each process that has a selected thread, and of those that it was forked from. */
struct selection *selection_widen(const struct selection *selection);

#endif
