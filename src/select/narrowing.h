/* narrowing.h: a part of a selection of a file, for one of many questions that are put to it. */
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

/* These only save work: rows outside the times and addresses may come too. */
struct narrowing {
    struct bounds pid, tid, image, instr, time_ns, address;
    unsigned kinds; /* Of KIND_BIT. */
    bool any_order; /* Rows need only agree with locks and events, and their times do not matter. */
};

/* `whole` must outlive the part, which selection_free frees. Under --shared, read only one at a time. */
struct selection *selection_narrow(struct selection *whole, const struct narrowing *narrowing);
bool selection_is_shared(const struct selection *selection);
/* All of each process that has a selected thread, and of those that it was forked from. */
struct selection *selection_widen(const struct selection *selection);

#endif
