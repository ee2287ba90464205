/* triage.h: decides whether a race is the program's own, and whether the user's suppressions name it. */
#ifndef FURROW_ANALYSIS_RACES_CODE_TRIAGE_H
#define FURROW_ANALYSIS_RACES_CODE_TRIAGE_H

#include "analysis/races/code/access_points.h"
#include "analysis/races/code/suppressions.h"
#include "analysis/support/places.h"
#include "select/functions.h"

enum triage_result {
    TRIAGE_INTERNAL, /* It is the affair of the C library or a runtime. */
    TRIAGE_SUPPRESSED,
    TRIAGE_REPORTED,
};

/* It borrows the fields that its maker sets. */
struct triage {
    struct trace *trace;
    struct library *library;
    struct places *places;
    const struct access_points *points;
    const struct suppressions *suppressions; /* May be NULL. */

    GArray *judgements;                     /* By point. NULL until the first race. */
    struct functions *suppressed_functions; /* NULL until then too. */
};

void triage_clear(struct triage *triage);

/* `first` and `second` number the access points, and the second access is one of `batch`. `object` lives at
 * `address`, and may be NULL. */
enum triage_result triage_race(struct triage *triage, const struct batch *batch, uint32_t first,
                               uint32_t second, const struct object *object, uint64_t address);

#endif
