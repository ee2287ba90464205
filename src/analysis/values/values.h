/* values.h: the value profile of a selection's markers, probes and captures. */
#ifndef FURROW_ANALYSIS_VALUES_VALUES_H
#define FURROW_ANALYSIS_VALUES_VALUES_H

#include "analysis/values/frequent.h"
#include "analysis/values/histogram.h"
#include "select/selection.h"

/* Counts are exact while all sites together have no more distinct values than this. */
enum { VALUES_EXACT_LIMIT = 1000000 };

/* All of the trace's sites that have one name. A captured function has one for each argument and the result.
 */
struct value_site {
    char *name;
    enum site_kind kind; /* Of the first of them, as is the period. */
    uint64_t period;
    uint32_t image;   /* Of all samples, or NO_IMAGE if there are several. */
    uint64_t last_ns; /* Of the last sample. */
    struct histogram histogram;
    struct frequent frequent; /* Sorted. */
};

/* The sites that have samples outside the warm-up, by name. The caller frees the array. */
GPtrArray *values_profile(struct selection *selection);

#endif
