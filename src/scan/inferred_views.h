/* inferred_views.h: starts a view tracker for a selection. A trace of version 1 has no view changes, so they
 * are inferred from its system calls, in a scan of all events. The calls do not tell which file a descriptor
 * stands for, so each mapping of a file counts as an object of its own, which only a fork shares. */
#ifndef FURROW_SCAN_INFERRED_VIEWS_H
#define FURROW_SCAN_INFERRED_VIEWS_H

#include "scan/memory/views.h"
#include "select/selection.h"

/* It gives the selection a caveat if processes may have shared memory in ways that the calls do not show. */
struct view_tracker *view_tracker_of_selection(struct selection *selection);

/* After reading: whether one process of the trace could write to memory that another had. */
bool views_link_processes(struct selection *selection);

#endif
