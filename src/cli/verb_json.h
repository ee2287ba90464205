/* verb_json.h: what these verbs print under --json, for `report` to build on. */
#ifndef FURROW_CLI_VERB_JSON_H
#define FURROW_CLI_VERB_JSON_H

#include "cli/input/input.h"
#include "cli/print/output.h"

struct phases;
struct race_report;
struct sharing;

/* `selected` is NULL without a selection. */
void info_print_json(struct output *output, const struct input *input, const struct counts *selected);
void phases_print_json(struct output *output, const struct input *input, const struct phases *phases);
void races_print_json(struct output *output, const struct input *input, const struct race_report *report);
/* The first `top` lines; all for 0. */
void sharing_print_json(struct output *output, const struct input *input, const struct sharing *sharing,
                        uint64_t top);

#endif
