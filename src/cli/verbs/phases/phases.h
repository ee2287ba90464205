/* phases.h: the parts of `furrow phases`. */
#ifndef FURROW_CLI_VERBS_PHASES_PHASES_H
#define FURROW_CLI_VERBS_PHASES_PHASES_H

#include "analysis/phases/phases.h"
#include "cli/print/output.h"

/* --interval and --max-phases, which `export` has too. */
extern const GOptionEntry phases_options[];
/* Stores 0 for one that was not given. Prints an error and returns false for a bad one. */
bool phases_options_read(uint64_t *interval, unsigned *max_phases);

/* An SVG picture. The intervals must have their paths. */
void phases_plot(struct output *output, const struct phases *phases, const char *title);

#endif
