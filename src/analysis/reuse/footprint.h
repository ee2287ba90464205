/* footprint.h: the lines that are touched in each interval of a run whose length is not known beforehand.
 *
 * When there are too many intervals, neighbours merge. That stays exact because each interval counts its
 * lines by how far back they were last touched: by the highest bit in which the two intervals' numbers
 * differ, which is the number of merges that it takes to make them one. Private to this folder. */
#ifndef FURROW_ANALYSIS_REUSE_FOOTPRINT_H
#define FURROW_ANALYSIS_REUSE_FOOTPRINT_H

#include "analysis/reuse/reuse.h"

struct footprint {
    uint64_t interval, end; /* In instructions; the current interval ends before `end`. */
    uint32_t most_intervals;
    GArray *intervals;
    GArray *numbers; /* By mark: the number that its interval has now. */
    uint32_t mark;   /* Of the current interval. Marks start at 1, and are never used again. */
};

void footprint_init(struct footprint *footprint, uint64_t interval);
void footprint_clear(struct footprint *footprint);

/* Makes the interval of that instruction the current one. */
void footprint_advance(struct footprint *footprint, uint64_t instruction);
/* A line's first touch in the current interval. `last_mark` is of its last touch, or 0. */
void footprint_touch(struct footprint *footprint, uint32_t last_mark);

/* Of struct footprint_point; the caller frees it. Each line stands for `line_bytes`. */
GArray *footprint_points(struct footprint *footprint, uint64_t instructions, uint64_t line_bytes);

#endif
