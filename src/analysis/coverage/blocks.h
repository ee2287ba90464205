/* blocks.h: the functions and basic blocks of a binary that has no lines. */
#ifndef FURROW_ANALYSIS_COVERAGE_BLOCKS_H
#define FURROW_ANALYSIS_COVERAGE_BLOCKS_H

#include "analysis/coverage/binary.h"
#include "analysis/coverage/coverage.h"

/* Fills in the functions and totals of `out`. There are no blocks if the code is not at hand. */
void blocks_cover(const struct binary *binary, const struct module_file *file, struct covered_module *out);

#endif
