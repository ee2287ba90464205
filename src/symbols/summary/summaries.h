/* summaries.h: the summaries of a trace's functions: those that it keeps, and otherwise ones made from the
 * module's file on this machine. Use it from one thread at a time. It owns the results. */
#ifndef FURROW_SYMBOLS_SUMMARY_SUMMARIES_H
#define FURROW_SYMBOLS_SUMMARY_SUMMARIES_H

#include "model/summary.h"
#include "symbols/sources.h"

struct summaries;

/* Both must outlive it. */
struct summaries *summaries_new(struct trace *trace, struct sources *sources);
void summaries_free(struct summaries *summaries);

/* Of the function that holds the address, or NULL. */
const struct function_summary *summaries_find(struct summaries *summaries, struct code_address address);
/* Whether the module had debug information. */
bool summaries_have_lines(struct summaries *summaries, uint32_t module);

#endif
