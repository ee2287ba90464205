/* cache.h: the parts of `furrow cache`. */
#ifndef FURROW_CLI_VERBS_CACHE_CACHE_H
#define FURROW_CLI_VERBS_CACHE_CACHE_H

#include "analysis/cache/cache_analysis.h"
#include "cli/input/input.h"
#include "cli/print/output.h"

void cache_print_text(struct output *output, const struct input *input, void *pointer);
void cache_print_callgrind(struct output *output, const struct input *input, void *pointer);

/* "32 KiB, 8 ways, 64-byte lines, lru". The caller frees it. */
char *cache_describe_level(const struct cache_config *config, enum level level);

#endif
