/* parts.h: portions of a selection that can be read without the rest. */
#ifndef FURROW_LIBRARY_PARTS_H
#define FURROW_LIBRARY_PARTS_H

#include "select/selection.h"

/* Instructions `from` up to `end` of some threads that are neighbours in selection_threads. */
struct part {
    size_t first_thread, thread_count;
    uint64_t from, end;
};

/* Of struct part. Long threads are cut between chunks, and short ones are put together. */
GArray *parts_split(struct selection *selection, uint64_t instructions);

/* Makes an unread selection yield that part, with some instructions before `from`. False if nothing is left.
 */
bool parts_narrow(struct selection *selection, struct part part);

#endif
