/* formats.h: the formats of `furrow races` that programs read. Each is the `print` of an analysis_call. */
#ifndef FURROW_CLI_VERBS_RACES_FORMATS_H
#define FURROW_CLI_VERBS_RACES_FORMATS_H

#include "cli/input/analysis_call.h"

void races_print_sarif(struct output *output, const struct input *input, void *answer);
/* A file for --suppressions that leaves out every race of the answer. */
void races_print_suppressions(struct output *output, const struct input *input, void *answer);

#endif
