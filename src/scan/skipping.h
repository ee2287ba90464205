/* skipping.h: lets a reader pass quickly over a thread of which it needs only the synchronisation. */
#ifndef FURROW_SCAN_SKIPPING_H
#define FURROW_SCAN_SKIPPING_H

#include "scan/scan.h"

/* While this is on for the latest batch's thread, the scan may leave out any of its instructions but the
 * atomic ones, without setting `after_break`. Its events still come, and its stack is still followed. */
void scan_skip_plain_instructions(struct scan *scan, bool skips);

/* The reader needs only the innermost call and the set of calls of a stack, so the scan may leave out the
 * repeats of a recursion sooner than stacks/frames.h says. */
void scan_skip_recursion(struct scan *scan);

#endif
