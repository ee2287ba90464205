/* lost_lines.h: the modules whose source lines a reader wanted and could not have, for a warning at the end.
 * Thread safe. */
#ifndef FURROW_TRACE_READ_LOST_LINES_H
#define FURROW_TRACE_READ_LOST_LINES_H

#include "trace/read/trace.h"

/* `text` names the file and the cause. It is copied, and kept once however often it is given. */
void trace_note_lost_lines(struct trace *trace, const char *text);
/* NULL after the last. */
const char *trace_lost_lines(struct trace *trace, size_t index);

#endif
