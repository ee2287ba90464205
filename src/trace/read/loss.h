/* loss.h: what a trace lacks although the user asked for it. A trace with no loss is complete. What the user
 * left out, as by windows, --keep-last or a selection for `pack`, is no loss.
 *
 * Reading finds damage as it goes, so ask after the last record. For a live trace, ask from the thread that
 * advances it. */
#ifndef FURROW_TRACE_READ_LOSS_H
#define FURROW_TRACE_READ_LOSS_H

#include "trace/read/trace.h"

struct loss {
    enum note_kind kind;
    const char *text; /* One line. It lives as long as the trace. */
};

/* False if `index` is past the last loss. Damage comes last, so the others keep their indexes. */
bool trace_loss(const struct trace *trace, size_t index, struct loss *loss);
bool trace_is_complete(const struct trace *trace);
/* Whether the user had a part of the run left out. */
bool trace_is_excerpt(const struct trace *trace);

/* Tests the checksum of every frame of a file, and decodes nothing. */
void trace_find_damage(const struct trace *trace);

const char *loss_word(enum note_kind kind);

#endif
