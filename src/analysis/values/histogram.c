#include "analysis/values/histogram.h"

#include <string.h>

enum { ZERO_BIN = DOUBLING_BINS / 2 };

static uint64_t even_place(int64_t value, int64_t min, unsigned shift)
{
    return (uint64_t)(value >> shift) - (uint64_t)(min >> shift);
}

/* Each old bin lies within one new one, so nothing is lost. */
static void widen(struct histogram *histogram, int64_t min, int64_t max)
{
    unsigned shift = histogram->shift;
    while (even_place(max, min, shift) >= EVEN_BINS)
        shift++;
    if (shift != histogram->shift || even_place(histogram->min, min, shift) != 0) {
        uint64_t even[EVEN_BINS] = {0};
        for (int i = 0; i < EVEN_BINS; i++) {
            if (histogram->even[i] == 0)
                continue;
            int64_t bin = ((histogram->min >> histogram->shift) + i) >> (shift - histogram->shift);
            even[bin - (min >> shift)] += histogram->even[i];
        }
        memcpy(histogram->even, even, sizeof even);
    }
    histogram->shift = shift;
    histogram->min = min;
    histogram->max = max;
}

static int bit_length(int64_t value)
{
    return value ? 64 - __builtin_clzll((uint64_t)value) : 0;
}

void histogram_add(struct histogram *histogram, int64_t value)
{
    if (histogram->samples++ == 0)
        histogram->min = histogram->max = value;
    if (value < histogram->min || value > histogram->max)
        widen(histogram, MIN(value, histogram->min), MAX(value, histogram->max));
    histogram->even[even_place(value, histogram->min, histogram->shift)]++;
    histogram->doubling[value < 0 ? ZERO_BIN - 1 - bit_length(~value) : ZERO_BIN + bit_length(value)]++;
}

static struct bin even_bin(const struct histogram *histogram, int place)
{
    uint64_t min = ((uint64_t)(histogram->min >> histogram->shift) + (uint64_t)place) << histogram->shift;
    return (struct bin){(int64_t)min, (int64_t)(min + (UINT64_C(1) << histogram->shift) - 1),
                        histogram->even[place]};
}

static struct bin doubling_bin(const struct histogram *histogram, int place)
{
    uint64_t limit = UINT64_C(1) << (place < ZERO_BIN ? ZERO_BIN - 1 - place : place - ZERO_BIN);
    int64_t min = (int64_t)(limit / 2), max = (int64_t)(limit - 1);
    return place < ZERO_BIN ? (struct bin){~max, ~min, histogram->doubling[place]}
                            : (struct bin){min, max, histogram->doubling[place]};
}

/* How often two samples share a bin. */
static double crowding(const uint64_t *counts, int bin_count)
{
    double sum = 0;
    for (int i = 0; i < bin_count; i++)
        sum += (double)counts[i] * (double)counts[i];
    return sum;
}

GArray *histogram_bins(const struct histogram *histogram)
{
    bool is_even = crowding(histogram->even, EVEN_BINS) <= crowding(histogram->doubling, DOUBLING_BINS);
    GArray *bins = g_array_new(false, false, sizeof(struct bin));
    for (int i = 0; i < (is_even ? EVEN_BINS : DOUBLING_BINS); i++) {
        struct bin bin = is_even ? even_bin(histogram, i) : doubling_bin(histogram, i);
        bin.min = MAX(bin.min, histogram->min);
        bin.max = MIN(bin.max, histogram->max);
        if (bin.count > 0)
            g_array_append_val(bins, bin);
    }
    return bins;
}
