/* drafts.h: the files that a verb writes are drafts until it has succeeded, and then all get their names.
 *
 * A draft lies in its destination's folder and has no name, so that it vanishes with the process. Where the
 * file system has no such files, and after the first few, it has a temporary name that cleaner.h removes. Any
 * thread may add one. */
#ifndef FURROW_OUTPUT_DRAFTS_H
#define FURROW_OUTPUT_DRAFTS_H

#include "output/destination.h"

/* Returns a descriptor that the caller writes to and closes, or -1. `destination` is no stream, and
 * is borrowed until the drafts are committed or discarded. */
int drafts_add(const struct destination *destination, GError **error);

enum draft_origin {
    DRAFTS_OF_TRACE,
    DRAFTS_OF_RUN,             /* They cannot be made again, so those that are refused get other names. */
    DRAFTS_OF_INTERRUPTED_RUN, /* The same, and they replace no earlier result. */
};

/* Every destination is checked again, and if one is refused
 * none is replaced. */
bool drafts_commit(enum draft_origin origin, GError **error);
void drafts_discard(void);

#endif
