/* paths_text.h: the answer of `furrow paths` as text. With --sequence, every pass is printed first. */
#ifndef FURROW_CLI_VERBS_PATHS_PATHS_TEXT_H
#define FURROW_CLI_VERBS_PATHS_PATHS_TEXT_H

#include "analysis/paths/paths_analysis.h"
#include "cli/print/output.h"

void paths_text_pass(struct output *output, const struct trace *trace, const struct path_pass *pass,
                     bool is_first);
void paths_text(struct output *output, struct paths_answer *answer);

#endif
