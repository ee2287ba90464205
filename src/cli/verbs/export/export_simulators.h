/* export_simulators.h: the options of `furrow export` that only simulators' formats take. */
#ifndef FURROW_CLI_VERBS_EXPORT_EXPORT_SIMULATORS_H
#define FURROW_CLI_VERBS_EXPORT_EXPORT_SIMULATORS_H

#include "export/job/job.h"

extern const GOptionEntry export_simulator_options[];
/* Reads them, and those of the caches. Prints an error and returns false for a bad or useless one. */
bool export_simulator_options_read(const struct export_format *format, struct export_options *options);

#endif
