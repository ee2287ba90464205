/* cache.h: the parts of `furrow cache`. */
#ifndef FURROW_CLI_VERBS_CACHE_CACHE_H
#define FURROW_CLI_VERBS_CACHE_CACHE_H

#include "analysis/cache/cache.h"
#include "cli/input/input.h"
#include "cli/print/output.h"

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
