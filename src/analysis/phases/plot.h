/* plot.h: draws the phases, hot functions and hot paths of a run over time, as an SVG picture. */
#ifndef FURROW_ANALYSIS_PHASES_PLOT_H
#define FURROW_ANALYSIS_PHASES_PLOT_H

#include "analysis/phases/phases.h"

/* The intervals must have their paths. The caller frees the text. */
char *phases_plot(const struct phases *phases, const char *title);

#endif
