/* coverage_analysis.h: the coverage of one trace as an analysis. Its settings are a `struct coverage_choice`.
 */
#ifndef FURROW_ANALYSIS_COVERAGE_COVERAGE_ANALYSIS_H
#define FURROW_ANALYSIS_COVERAGE_COVERAGE_ANALYSIS_H

#include "analysis/coverage/coverage.h"
#include "analysis/interface/analysis.h"

struct coverage_answer {
    struct coverage *coverage;
    const struct coverage_report *report; /* It belongs to `coverage`. */
};

/* Demangled, or its address if it has no name. The caller frees it. */
char *coverage_function_name(const struct covered_function *function);

extern const struct analysis coverage_analysis;

struct json_document coverage_json(void *answer);

#endif
