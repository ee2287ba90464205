/* placements.h: the places where modules lay at any time, in one image or in any. Each is listed once,
 * however often it was loaded. */
#ifndef FURROW_SQL_PLACEMENTS_H
#define FURROW_SQL_PLACEMENTS_H

#include "symbols/spans.h"
#include "trace/read/trace.h"

struct placement {
    struct span span;
    uint32_t module;
    uint64_t bias;
};

struct placements *placements_new(const struct trace_info *info);
void placements_free(struct placements *placements); /* Accepts NULL. */

/* Those that hold the address, one a call: `previous` is NULL at first, and NULL follows the last. `image`
 * may be NO_IMAGE, for any. */
const struct placement *placements_next(const struct placements *placements, uint32_t image, uint64_t address,
                                        const struct placement *previous);

#endif
