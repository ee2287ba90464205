/* info_windows.h: what `furrow info` says about windows. Those of one number are summed over all threads. */
#ifndef FURROW_CLI_VERBS_INFO_INFO_WINDOWS_H
#define FURROW_CLI_VERBS_INFO_INFO_WINDOWS_H

#include "cli/print/json.h"

void info_print_json_with_windows(struct output *output, json_object *root, const struct trace_info *info);
void info_print_windows(struct output *output, const struct trace_info *info);

#endif
