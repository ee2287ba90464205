#include "trace/event_codec.h"

#include "trace/records.h"

void event_encode(struct buffer *out, const struct placed_event *placed, const struct placed_event *previous)
{
    const struct event *event = &placed->event;
    buffer_put_number(out, placed->step - previous->step);
    buffer_put_number(out, event->instr - previous->event.instr);
    buffer_put_number(out, event->type);
    buffer_put_number(out, event->value_count);
    for (uint32_t i = 0; i < event->value_count; i++)
        buffer_put_signed(out, event->values[i]);
    buffer_put_signed(out, event->ticks - previous->event.ticks);
}

void event_stream_start(struct event_stream *stream, struct cursor section)
{
    *stream = (struct event_stream){.in = section};
    event_stream_advance(stream);
}

void event_stream_advance(struct event_stream *stream)
{
    struct cursor *in = &stream->in;
    struct event *event = &stream->next.event;
    stream->valid = cursor_left(in) > 0;
    if (!stream->valid)
        return;
    stream->next.step += cursor_at_most(in, CHUNK_MAX_RECORDS);
    event->instr += cursor_at_most(in, (uint64_t)CHUNK_MAX_RECORDS * BLOCK_MAX_INSTRUCTIONS);
    event->type = (uint32_t)cursor_at_most(in, UINT32_MAX);
    event->value_count = (uint32_t)cursor_at_most(in, G_N_ELEMENTS(event->values));
    memset(event->values, 0, sizeof event->values);
    for (uint32_t i = 0; i < event->value_count; i++)
        event->values[i] = cursor_signed(in);
    event->ticks += cursor_signed(in);
    stream->valid = !in->failed;
}

void event_apply(const struct event *event, uint64_t *registers)
{
    if (event->type != EVENT_STATE)
        return;
    registers[REGISTER_RSP] = event->values[0];
    registers[REGISTER_FS] = event->values[1];
    registers[REGISTER_GS] = event->values[2];
}
