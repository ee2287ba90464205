/* modelling.h: what `cache` and `reuse` have in common. */
#ifndef FURROW_CLI_PRINT_MODELLING_H
#define FURROW_CLI_PRINT_MODELLING_H

#include "cli/print/output.h"
#include "select/selection.h"

#include <stdint.h>

/* The entry for --warm-first; `text` is a char **. */
#define MODELLING_WARM_OPTION(text)                                                                          \
    {                                                                                                        \
        "warm-first", 0, 0, G_OPTION_ARG_FILENAME, (text),                                                   \
            "Model each thread's first N selected instructions, but do not count them", "N"                  \
    }

/* "1,234 instructions, after 56 of warm-up" */
void modelling_print_length(struct output *output, uint64_t instructions, uint64_t warmup_instructions);
/* A line on how the private memory of forked processes counts, if the selection has any that ran no new
 * program. */
void modelling_print_forks(struct output *output, const struct selection *selection);

#endif
