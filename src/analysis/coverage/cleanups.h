/* cleanups.h: finds the code that only runs destructors while an exception or a panic passes through a
 * function. The compiler wrote it, and gave it lines that belong to other code. */
#ifndef FURROW_ANALYSIS_COVERAGE_CLEANUPS_H
#define FURROW_ANALYSIS_COVERAGE_CLEANUPS_H

#include "analysis/coverage/binary.h"

/* `ranges` are the struct spans of one function, sorted, and `pads` is from landing_pads_read. Enters the
 * address of each such instruction in `cleanups`. */
void cleanups_find(const struct module_file *file, const struct map64 *pads, uint64_t entry,
                   const GArray *ranges, struct map64 *cleanups);

#endif
