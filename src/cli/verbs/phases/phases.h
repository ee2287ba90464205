/* phases.h: the parts of `furrow phases`. */
#ifndef FURROW_CLI_VERBS_PHASES_PHASES_H
#define FURROW_CLI_VERBS_PHASES_PHASES_H

#include "analysis/phases/phases.h"
#include "cli/print/output.h"

/* An SVG picture. The intervals must have their paths. */
void phases_plot(struct output *output, const struct phases *phases, const char *title);

#endif
