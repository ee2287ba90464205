/* event_codec.h: a chunk's events, in a section of their own so that they can be read alone. */
#ifndef FURROW_TRACE_EVENT_CODEC_H
#define FURROW_TRACE_EVENT_CODEC_H

#include "trace/bytes.h"
#include "trace/decoder.h"

/* An event with its place in the chunk. Its `instr` counts from the chunk's start, and it has no `time_ns`.
 */
struct placed_event {
    uint64_t step; /* The block records before it. */
    struct event event;
};

/* `previous` is all zeros for a chunk's first event. */
void event_encode(struct buffer *out, const struct placed_event *placed, const struct placed_event *previous);

/* A position among a chunk's events. While `valid`, `next` is the event there. */
struct event_stream {
    struct cursor in;
    struct placed_event next;
    bool valid;
};

void event_stream_start(struct event_stream *stream, struct cursor section);
void event_stream_advance(struct event_stream *stream); /* A malformed event fails `in`, and is the end. */

/* Sets the recipe registers that the event restates, if any. */
void event_apply(const struct event *event, uint64_t *registers);

#endif
