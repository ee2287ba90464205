/* baseline_analysis.h: learning, as an analysis. It has no settings: its answer is a new `struct baseline` of
 * one run, which trusts the loader and the C library. Its JSON tells what each run added. */
#ifndef FURROW_ANALYSIS_BASELINE_BASELINE_ANALYSIS_H
#define FURROW_ANALYSIS_BASELINE_BASELINE_ANALYSIS_H

#include "analysis/baseline/baseline.h"
#include "analysis/interface/analysis.h"

/* The two steps of learning from one more run: read it, and then list it among the baseline's runs. The
 * second fails if the run had no instructions. */
struct run_summary baseline_read_run(struct baseline *baseline, struct selection *selection);
bool baseline_add_run(struct baseline *baseline, struct run_summary summary,
                      const struct analysis_input *input, GError **error);

/* Fails unless `name` is that of a module or function that has run. */
bool baseline_knows_name(const struct baseline *baseline, const char *name, GError **error);

extern const struct analysis baseline_analysis;

struct json_document baseline_json(void *answer);

#endif
