/* reuse.h: the answer of `furrow reuse` as tables. */
#ifndef FURROW_CLI_VERBS_REUSE_REUSE_H
#define FURROW_CLI_VERBS_REUSE_REUSE_H

#include "analysis/reuse/reuse_analysis.h"
#include "cli/input/input.h"

void reuse_print_text(struct output *output, const struct input *input, void *pointer);

#endif
