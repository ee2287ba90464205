/* dump.h: the formats of `furrow dump`. Each writes rows until the selection or the output ends. */
#ifndef FURROW_CLI_DUMP_H
#define FURROW_CLI_DUMP_H

#include "cli/output.h"
#include "select/selection.h"

struct dump {
    struct trace *trace;
    struct selection *selection; /* Already started. */
    struct output *output;
    bool has_rows;
};

static inline const struct row *dump_next(struct dump *dump)
{
    const struct row *row = dump->output->error ? NULL : selection_next(dump->selection);
    dump->has_rows |= row != NULL;
    return row;
}

void dump_text(struct dump *dump);
void dump_csv(struct dump *dump);
void dump_lackey(struct dump *dump);

#endif
