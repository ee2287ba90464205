/* context.h: what every part of the detector reads: the scan, and how much of the run it shows. Only
 * races.c changes it. */
#ifndef FURROW_ANALYSIS_RACES_DETECTOR_CONTEXT_H
#define FURROW_ANALYSIS_RACES_DETECTOR_CONTEXT_H

#include "analysis/races/code/triage.h"

struct race_context {
    struct trace *trace;
    struct scan *scan;
    struct access_points *points;
    struct triage *triage;

    bool is_cut; /* The selection leaves out threads, or parts of them. */
    bool has_data_filters;
    bool trust_gaps; /* Only the library calls in a gap order threads. */

    const struct batch *batch; /* The latest. */
    uint64_t turn;             /* Its number in the scan's order, from 1. */
};

#endif
