/* trust.h: which code of a trace a baseline's trusted names stand for, apart from whole modules. Use it from
 * one thread at a time. The baseline and the trace must outlive it. */
#ifndef FURROW_ANALYSIS_BASELINE_TRUST_H
#define FURROW_ANALYSIS_BASELINE_TRUST_H

#include "analysis/baseline/baseline.h"
#include "trace/read/trace.h"

struct trusted_code;

struct trusted_code *trusted_code_new(struct baseline *baseline, struct trace *trace);
void trusted_code_free(struct trusted_code *trusted);

/* `symbol` is that of the block's start, or NULL. `last` is its last instruction, which decides the flow. */
bool trusted_code_holds(struct trusted_code *trusted, const struct symbol *symbol, struct code_address last);

#endif
