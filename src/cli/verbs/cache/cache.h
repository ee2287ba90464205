/* cache.h: the parts of `furrow cache`. */
#ifndef FURROW_CLI_VERBS_CACHE_CACHE_H
#define FURROW_CLI_VERBS_CACHE_CACHE_H

#include "analysis/cache/cache.h"
#include "cli/input/input.h"
#include "cli/print/output.h"

/* cache_settings.c: the options that describe the hierarchy. */
const GOptionEntry *cache_settings_options(void);
/* The name of one that was given, or NULL. Ask before cache_settings_read. */
const char *cache_settings_given(void);
/* Call it once, after options_parse: this machine, then the key file, then the options. Prints an error and
 * returns false if the result cannot be modelled. */
bool cache_settings_read(struct cache_config *config);

struct cache_report {
    const struct input *input;
    const struct cache_job *job;
    const struct cache_result *result;
    size_t row_count; /* To show. */
};

extern const char *const miss_class_names[MISS_CLASSES], *const hybrid_part_names[PARTS];

void cache_print_text(struct output *output, const struct cache_report *report);
void cache_print_json(struct output *output, const struct cache_report *report);
void cache_print_callgrind(struct output *output, const struct cache_report *report);

/* "32 KiB, 8 ways, 64-byte lines, lru". The caller frees it. */
char *cache_describe_level(const struct cache_config *config, enum level level);

#endif
