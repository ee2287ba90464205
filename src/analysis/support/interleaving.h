/* interleaving.h: says when a result rests on an order of threads that the trace cannot vouch for. */
#ifndef FURROW_ANALYSIS_SUPPORT_INTERLEAVING_H
#define FURROW_ANALYSIS_SUPPORT_INTERLEAVING_H

#include "select/selection.h"

/* Call it for a result that counts lines which moved between threads. An earlier caveat stays. */
static inline void interleaving_was_counted(struct selection *selection)
{
    if (trace_info(selection_trace(selection))->recording.is_from_version_1 && !selection_caveat(selection))
        selection_set_caveat(
            selection, "this run was recorded in format version 1, which does not say when a thread was "
                       "preempted; if threads took turns on one core, lines seem to move between them far "
                       "more often than they did, so record again");
}

#endif
