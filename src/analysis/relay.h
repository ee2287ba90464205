/* relay.h: hands copies of pieces to a model on a thread of its own, so that the scan decodes meanwhile. The
 * model gets them in order, and must look at nothing but the piece and its blocks. */
#ifndef FURROW_ANALYSIS_RELAY_H
#define FURROW_ANALYSIS_RELAY_H

#include "select/scan.h"

/* Runs the scan to its end, and returns when `feed` has had every piece but the events. The `pc`
 * column is NULL unless `with_pcs`. */
void relay_scan(struct scan *scan, bool with_pcs, void (*feed)(void *model, const struct piece *piece),
                void *model);

#endif
