/* cache_settings.h: the options that describe a cache hierarchy, for `cache`, `report` and `export`. */
#ifndef FURROW_CLI_SETTINGS_CACHE_SETTINGS_H
#define FURROW_CLI_SETTINGS_CACHE_SETTINGS_H

#include "analysis/cache/common/config.h"

const GOptionEntry *cache_settings_options(void);
/* The name of one that was given, or NULL. Ask before cache_settings_read. */
const char *cache_settings_given(void);
/* Call it once, after options_parse: this machine, then the key file, then the options. Prints an error and
 * returns false if the result cannot be modelled. */
bool cache_settings_read(struct cache_config *config);

#endif
