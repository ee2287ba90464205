/* event_codec.h: a chunk's events, in sections of their own so that they can be read alone.
 *
 * A reader has them as a list, which is checked when it is made. Each entry is the event's place (two u32s:
 * the records and the instructions before it) and then the event as the log has it. */
#ifndef FURROW_TRACE_CODEC_EVENT_CODEC_H
#define FURROW_TRACE_CODEC_EVENT_CODEC_H

#include "base/bytes.h"
#include "model/log.h"
#include "model/model.h"

enum {
    EVENT_PLACE_BYTES = 8,
    EVENT_ENTRY_MAX_BYTES = EVENT_PLACE_BYTES + LOG_HEADER_BYTES + EVENT_MAX_VALUES * LOG_VALUE_BYTES,
    EVENT_COLUMNS = 4,
    EVENT_CONTEXTS = 128,
};

/* What changes are counted from. */
struct event_history {
    uint64_t step, instr, ticks, address;
    uint64_t values[EVENT_CONTEXTS][EVENT_MAX_FIELDS];
};

/* All zeros is ready for use. */
struct event_codec {
    struct buffer columns[EVENT_COLUMNS];
    struct event_history history;
};

void events_start(struct event_codec *codec);
/* `header` and `values` are as in the log. `step` and `instr` are the records and instructions before it. */
void events_put(struct event_codec *codec, uint64_t step, uint64_t instr, uint32_t header,
                const uint64_t *values);
void events_finish(struct event_codec *codec, int level, struct buffer *body);

/* Makes the list in `storage`. The result has failed if the body is malformed. */
struct cursor events_decode(struct cursor body, struct buffer *storage);
void event_codec_free(struct event_codec *codec);

/* An event with its place in the chunk. Its `instr` counts from the chunk's start, and it has no `time_ns`.
 */
struct placed_event {
    uint64_t step; /* The block records before it. */
    struct event event;
};

/* A position in a list. While `valid`, `next` is the event there. */
struct event_stream {
    struct cursor in;
    struct placed_event next;
    bool valid;
};

void event_stream_start(struct event_stream *stream, struct cursor list);
void event_stream_advance(struct event_stream *stream);

/* Sets the recipe registers that the event restates, if any. */
void event_apply(const struct event *event, uint64_t *registers);

#endif
