/* playback.h: a scan for a reader that runs the recipes itself, as machine code with its own work compiled
 * in. That saves writing every access to a column and reading it back. */
#ifndef FURROW_SCAN_PLAYBACK_H
#define FURROW_SCAN_PLAYBACK_H

#include "scan/scan.h"

struct routine_store;

/* The reader must bring the player from the start of the batch to its end. */
struct playback {
    struct player *player;
    const struct routine *routines; /* By edge, from the reader's store. */
};

/* Like scan_new with `accesses`. BATCH_PLAYBACK takes the place of BATCH_INSTRUCTIONS wherever no filter but
 * --function applies, the request has no `stacks` and the store has routines for the chunk. `routines` may be
 * NULL. */
struct scan *scan_new_for_playback(struct selection *selection, struct scan_request request,
                                   struct routine_store *routines);

#endif
