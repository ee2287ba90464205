/* inferred_views.h: the view changes of a trace of version 1, which has none, as far as its system calls tell
 * them. They do not tell which file a descriptor stands for, so each mapping of a file is an object of its
 * own, which only a fork shares. */
#ifndef FURROW_SCAN_INFERRED_VIEWS_H
#define FURROW_SCAN_INFERRED_VIEWS_H

#include "trace/read/trace.h"

/* An array of struct view_change, for the caller to free. *may_miss says whether processes may have written
 * to memory that they share in ways that it does not show. */
GArray *views_of_calls(struct trace *trace, bool *may_miss);

#endif
