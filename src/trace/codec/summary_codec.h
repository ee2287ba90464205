/* summary_codec.h: the body of a frame of function summaries. Any thread may call these. */
#ifndef FURROW_TRACE_CODEC_SUMMARY_CODEC_H
#define FURROW_TRACE_CODEC_SUMMARY_CODEC_H

#include "base/bytes.h"
#include "model/model.h"
#include "model/summary.h"

/* Some of what is kept of one module. */
struct summary_batch {
    GPtrArray *functions;  /* Of struct function_summary. */
    GArray *thread_locals; /* Of struct symbol, with addresses from the thread pointer; or NULL. */
};

/* Encodes as many functions from `first` on as suit one frame, at least one, and returns where it stopped.
 * The thread-local variables go with function 0. */
guint summaries_encode(const struct summary_batch *batch, guint first, struct buffer *body);

/* Appends to both arrays, or returns false and appends nothing. `functions` must free its items. Their
 * strings lie in `strings`. */
bool summaries_decode(struct cursor body, struct summary_batch *batch, struct buffer *strings);

#endif
