/* parts.h: cuts a selection into parts of similar size, which several readers can read at once. */
#ifndef FURROW_LIBRARY_PARTS_H
#define FURROW_LIBRARY_PARTS_H

#include "select/narrowing.h"

/* Of struct narrowing. Long threads are cut between chunks, and short ones are put together.
 */
GArray *parts_split(struct selection *selection, uint64_t instructions);

#endif
