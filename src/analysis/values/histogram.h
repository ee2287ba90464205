/* histogram.h: the range and an exact histogram of signed values, in constant space. All zeros is empty. */
#ifndef FURROW_ANALYSIS_VALUES_HISTOGRAM_H
#define FURROW_ANALYSIS_VALUES_HISTOGRAM_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { EVEN_BINS = 16, DOUBLING_BINS = 128 };

struct histogram {
    uint64_t samples;
    int64_t min, max;
    unsigned shift; /* Even bins are 1 << shift wide, and start at multiples of that. */
    uint64_t even[EVEN_BINS], doubling[DOUBLING_BINS];
};

struct bin {
    int64_t min, max; /* Both included. */
    uint64_t count;
};

void histogram_add(struct histogram *histogram, int64_t value);
/* Of struct bin, in order and without the empty ones. They are of one width or of doubling widths, whichever
 * tells the samples apart better. The caller frees the array. */
GArray *histogram_bins(const struct histogram *histogram);

#endif
