/* verify_analysis.h: checks the whole trace, whatever is selected. It has no settings, and its answer is a
 * `struct verification`. */
#ifndef FURROW_ANALYSIS_VERIFY_VERIFY_ANALYSIS_H
#define FURROW_ANALYSIS_VERIFY_VERIFY_ANALYSIS_H

#include "analysis/interface/analysis.h"
#include "trace/replay/verify.h"

extern const struct analysis verify_analysis;

struct json_document verify_json(void *answer);

#endif
