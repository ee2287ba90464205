/* report.h: the parts of `furrow report`. */
#ifndef FURROW_CLI_VERBS_REPORT_REPORT_H
#define FURROW_CLI_VERBS_REPORT_REPORT_H

#include "cli/input/input.h"
#include "report/study.h"

/* All that the page shows, with a member for each section. The caller owns it. */
json_object *report_data(const struct input *input, const struct study *study);
/* The whole page, of under 5 MB. It frees `data`; the caller frees the result. */
GString *report_page(json_object *data);

#endif
