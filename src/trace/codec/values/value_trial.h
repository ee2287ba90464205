/* value_trial.h: tries ways to store a column on a part of it, with a model of what zstd makes of each. It
 * sees repeats that the survey's scattered samples cannot show, and takes far longer. */
#ifndef FURROW_TRACE_CODEC_VALUES_VALUE_TRIAL_H
#define FURROW_TRACE_CODEC_VALUES_VALUE_TRIAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A column's *method* is its distance, plus METHOD_ANCHORED if its differences are all from one anchor.
 * That suits values which jump about, such as the indices into a table. */
enum { METHOD_ANCHORED = 128 };

enum { TRIAL_MAX_VALUES = 1024 };

struct trial_effort {
    uint32_t values; /* At most. */
    bool anchors;    /* Whether anchored methods are tried. */
};

/* The best method with one of the distances, which may repeat; the earlier ones win a close match.
 * `positions` says where in `values` the column's own lie. */
uint8_t value_trial_choose(const uint64_t *values, const uint32_t *positions, uint32_t count,
                           const uint8_t *distances, size_t distance_count, struct trial_effort effort);

#endif
