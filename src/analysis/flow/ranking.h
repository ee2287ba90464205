/* ranking.h: the one order of paths, cycles and strata. */
#ifndef FURROW_ANALYSIS_FLOW_RANKING_H
#define FURROW_ANALYSIS_FLOW_RANKING_H

#include "analysis/flow/path_profile.h"

/* An empty array of struct ranked_path, which frees their `rotations`. */
GArray *ranking_new(void);
/* Sorts it, keeps the first `top` unless that is 0, and returns it. */
GArray *ranking_finish(GArray *ranking, size_t top);

#endif
