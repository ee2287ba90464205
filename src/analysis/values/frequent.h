/* frequent.h: counts how often each value occurs, and can give up the rarest to save space (lossy counting).
 * Use one from one thread at a time. */
#ifndef FURROW_ANALYSIS_VALUES_FREQUENT_H
#define FURROW_ANALYSIS_VALUES_FREQUENT_H

#include <glib.h>
#include <stdbool.h>

#include "base/map64.h"

/* The value occurred from `count` to `count + missed` times. */
struct frequency {
    int64_t value;
    uint64_t count, missed;
};

struct frequent {
    GArray *values;      /* Of struct frequency. */
    struct map64 places; /* One more than a value's index. */
    uint64_t missed;     /* No value that is absent occurred more often. While it is 0, all is exact. */
};

void frequent_init(struct frequent *frequent);
void frequent_clear(struct frequent *frequent);

/* Returns whether the value took a new place. */
bool frequent_add(struct frequent *frequent, int64_t value);
/* Gives up at least half of the values, and returns how many. */
size_t frequent_prune(struct frequent *frequent);
/* Puts the commonest first, and the lower of two equals. Nothing may be added afterwards. */
void frequent_sort(struct frequent *frequent);

#endif
