/* sink.h: where the supervisor's results go: the trace, and the caller's listener. Thread safe. */
#ifndef FURROW_RECORD_OPTIONS_SINK_H
#define FURROW_RECORD_OPTIONS_SINK_H

#include "record/options/options.h"
#include "trace/write/writer.h"

#include <stdatomic.h>

struct record_sink {
    struct writer *writer;
    const struct record_listener *listener;
    _Atomic uint64_t instructions, threads, processes; /* That the trace has so far. */
};

/* Tells the user, and notes it in the trace. A kind that is a loss makes the trace incomplete. */
G_GNUC_PRINTF(4, 5)
void sink_warn(struct record_sink *sink, enum note_kind kind, uint32_t image, const char *format, ...);

#endif
