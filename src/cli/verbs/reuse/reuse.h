/* reuse.h: the parts of `furrow reuse`. */
#ifndef FURROW_CLI_VERBS_REUSE_REUSE_H
#define FURROW_CLI_VERBS_REUSE_REUSE_H

#include "analysis/reuse/reuse.h"
#include "cli/input/input.h"
#include "cli/print/output.h"

struct reuse_report {
    const struct input *input;
    const struct reuse_job *job;
    const struct reuse *reuse;
    const struct reuse_result *result;
    const struct reuse *exact; /* To measure a sample against, or NULL. */
    const GArray *sizes;       /* Of uint64_t: the curve's cache sizes in lines, smallest first. */
};

extern const char *const reuse_stream_names[];

void reuse_print_text(struct output *output, const struct reuse_report *report);
void reuse_print_json(struct output *output, const struct reuse_report *report);

#endif
