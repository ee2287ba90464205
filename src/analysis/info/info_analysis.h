/* info_analysis.h: what a trace holds, and the counts of a selection. It has no settings. */
#ifndef FURROW_ANALYSIS_INFO_INFO_ANALYSIS_H
#define FURROW_ANALYSIS_INFO_INFO_ANALYSIS_H

#include "analysis/info/describe.h"
#include "analysis/interface/analysis.h"

struct info_answer {
    const struct trace *trace;
    GArray *windows;    /* As describe_windows gives them. */
    bool has_selection; /* Criteria were given. */
    struct counts selected;
};

extern const struct analysis info_analysis;

struct json_document info_json(void *answer);

#endif
