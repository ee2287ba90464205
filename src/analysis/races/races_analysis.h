/* races_analysis.h: the race detector as an analysis. Its settings are a `struct race_settings`, whose
 * `criteria` it takes from its input instead. Its answer is a `struct races`. */
#ifndef FURROW_ANALYSIS_RACES_RACES_ANALYSIS_H
#define FURROW_ANALYSIS_RACES_RACES_ANALYSIS_H

#include "analysis/interface/analysis.h"
#include "analysis/races/races.h"

extern const struct analysis races_analysis;

struct json_document races_json(void *answer);

#endif
