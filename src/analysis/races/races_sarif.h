/* races_sarif.h: the races as a log in SARIF 2.1.0, which CI services show beside the source. */
#ifndef FURROW_ANALYSIS_RACES_RACES_SARIF_H
#define FURROW_ANALYSIS_RACES_RACES_SARIF_H

#include "analysis/races/races.h"
#include "json/document.h"

/* Source files under the folder `root` are given relative to it. */
struct json_document races_sarif(const struct race_report *report, const struct trace *trace,
                                 const char *root);

#endif
