/* phases_options.h: --interval and --max-phases, for `phases` and `export`. */
#ifndef FURROW_CLI_SETTINGS_PHASES_OPTIONS_H
#define FURROW_CLI_SETTINGS_PHASES_OPTIONS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

extern const GOptionEntry phases_options[];
/* Stores 0 for one that was not given. Prints an error and returns false for a bad one. */
bool phases_options_read(uint64_t *interval, unsigned *max_phases);

#endif
