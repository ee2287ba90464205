/* run_counts.h: counts how often each instruction of one trace's selection ran. Use it from one thread at a
 * time. */
#ifndef FURROW_ANALYSIS_COVERAGE_RUN_COUNTS_H
#define FURROW_ANALYSIS_COVERAGE_RUN_COUNTS_H

#include "analysis/coverage/binary.h"
#include "select/selection.h"

struct run_counts;

/* With `by_accesses`, an instruction counts only when the filters keep one of its accesses. */
struct run_counts *run_counts_read(struct selection *selection, bool by_accesses);
void run_counts_free(struct run_counts *counts);

/* Whether anything that the image ran was counted. */
bool run_counts_has_image(const struct run_counts *counts, uint32_t image);
/* `binaries` has an entry for each module; NULL for one that is not wanted. */
void run_counts_hand_over(const struct run_counts *counts, struct binary *const *binaries);

#endif
