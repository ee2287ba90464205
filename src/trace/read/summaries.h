/* summaries.h: the function summaries that a trace keeps. The first call about a module reads its frames.
 * Thread safe. The trace owns the results. In a live trace, a function's summary arrives before any chunk in
 * which the function runs. */
#ifndef FURROW_TRACE_READ_SUMMARIES_H
#define FURROW_TRACE_READ_SUMMARIES_H

#include "model/summary.h"
#include "trace/read/trace.h"

/* Of the function that holds the address; NULL if the trace has none. */
const struct function_summary *trace_summary(struct trace *trace, struct code_address address);
/* Whether the recorder kept summaries of the module. It then kept one for each function that ran. */
bool trace_has_summaries(struct trace *trace, uint32_t module);
/* Whether those say that the module had debug information. */
bool trace_summaries_have_lines(struct trace *trace, uint32_t module);

/* These two return lists that the caller frees: of struct function_summary, and of struct symbol with
 * addresses from the thread pointer. */
GPtrArray *trace_list_summaries(struct trace *trace, uint32_t module);
GArray *trace_list_thread_locals(struct trace *trace, uint32_t module);

#endif
