/* event_codec.h: a chunk's events, in sections of their own so that they can be read alone.
 *
 * In memory they are a list, which is checked when it is made. Each entry is the event's place (two u32s: the
 * records and the instructions before it) and then the event as the log has it. */
#ifndef FURROW_TRACE_CODEC_EVENT_CODEC_H
#define FURROW_TRACE_CODEC_EVENT_CODEC_H

#include "base/bytes.h"
#include "model/log.h"
#include "model/model.h"

enum {
    EVENT_PLACE_BYTES = 8,
    EVENT_ENTRY_MAX_BYTES = EVENT_PLACE_BYTES + LOG_HEADER_BYTES + EVENT_MAX_VALUES * LOG_VALUE_BYTES,
    EVENT_COLUMNS = 4,
};

/* Working memory that is kept between chunks. All zeros is ready for use. */
struct event_codec {
    struct buffer columns[EVENT_COLUMNS];
};

void events_encode(struct event_codec *codec, struct cursor list, enum compression compression,
                   struct buffer *body);
/* Makes the list in `storage`. The result has failed if the body is malformed. */
struct cursor events_decode(struct cursor body, struct buffer *storage);
void event_codec_free(struct event_codec *codec);

/* `header` and all EVENT_MAX_VALUES of `values` are as in the log; only those that it counts matter. */
static inline void event_list_append(struct buffer *list, uint32_t step, uint32_t instr, uint32_t header,
                                     const uint64_t *values)
{
    uint8_t *entry = buffer_reserve(list, EVENT_ENTRY_MAX_BYTES);
    store_u64(entry, step | (uint64_t)instr << 32);
    store_u32(entry + EVENT_PLACE_BYTES, header);
    memcpy(entry + EVENT_PLACE_BYTES + LOG_HEADER_BYTES, values, sizeof(uint64_t[EVENT_MAX_VALUES]));
    list->size += EVENT_PLACE_BYTES + LOG_HEADER_BYTES + (header & 15) * LOG_VALUE_BYTES;
}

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
