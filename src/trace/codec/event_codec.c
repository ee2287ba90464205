/* event_codec.c: a loop makes the same events at the same distances, so the outline repeats and zstd removes
 * it. What varies more is kept apart from that: values, the addresses of heap blocks, and ticks. */
#include "trace/codec/event_codec.h"

#include "model/event_kinds.h"
#include "trace/codec/records.h"
#include "trace/file/section.h"

enum column { COLUMN_OUTLINE, COLUMN_VALUES, COLUMN_ADDRESSES, COLUMN_TICKS };

enum {
    FORM_DATED = 16,
    CONTEXTS = 128,
    /* What a log's worth of events takes as a list, if each is as short as can be. */
    LIST_MAX_BYTES = (LOG_MAX_BYTES + LOG_READ_SLACK) / 3 * 5,
};

static const unsigned tags[EVENT_COLUMNS] = {SECTION_EVENTS, SECTION_EVENT_VALUES, SECTION_EVENT_ADDRESSES,
                                             SECTION_EVENT_TICKS};

/* What changes are counted from. */
struct event_history {
    uint64_t step, instr, ticks, address;
    uint64_t values[CONTEXTS][EVENT_MAX_FIELDS];
};

static uint64_t *context_of(struct event_history *history, uint32_t type, uint64_t key)
{
    return history->values[(type + 19 * key) % CONTEXTS];
}

static void encode_event(uint8_t *out[EVENT_COLUMNS], struct event_history *history, const uint8_t *entry)
{
    uint32_t step = load_u32(entry), instr = load_u32(entry + sizeof step);
    uint32_t header = load_u32(entry + EVENT_PLACE_BYTES), type = header >> 8, count = (header & 15) - 1;
    uint64_t ticks = load_u64(entry + EVENT_PLACE_BYTES + LOG_HEADER_BYTES), key = 0;
    const uint8_t *values = entry + EVENT_PLACE_BYTES + LOG_HEADER_BYTES + LOG_VALUE_BYTES;
    uint8_t *outline = out[COLUMN_OUTLINE];
    *outline++ = (uint8_t)type;
    *outline++ = (uint8_t)(count | (ticks ? FORM_DATED : 0));
    outline = store_number(store_number(outline, step - history->step), instr - history->instr);
    history->step = step;
    history->instr = instr;
    if (ticks) {
        out[COLUMN_TICKS] = store_number(out[COLUMN_TICKS], zigzag(ticks - history->ticks));
        history->ticks = ticks;
    }

    size_t i = 0;
    enum event_subject subject = event_kind_of(type)->subject;
    if (count && subject_is_key(subject)) {
        key = load_u64(values + LOG_VALUE_BYTES * i++);
        outline = store_number(outline, key);
    } else if (count && subject == SUBJECT_ADDRESS) {
        uint64_t address = load_u64(values + LOG_VALUE_BYTES * i++);
        out[COLUMN_ADDRESSES] = store_number(out[COLUMN_ADDRESSES], zigzag(address - history->address));
        history->address = address;
    }
    out[COLUMN_OUTLINE] = outline;
    for (uint64_t *context = context_of(history, type, key); i < count; i++) {
        uint64_t value = load_u64(values + LOG_VALUE_BYTES * i);
        out[COLUMN_VALUES] = store_number(out[COLUMN_VALUES], zigzag(value - context[i]));
        context[i] = value;
    }
}

void events_encode(struct event_codec *codec, struct cursor list, enum compression compression,
                   struct buffer *body)
{
    struct event_history history = {0};
    uint8_t *out[EVENT_COLUMNS];
    for (unsigned i = 0; i < EVENT_COLUMNS; i++) /* A number is at most a quarter longer than a value. */
        out[i] = buffer_as_array(&codec->columns[i], cursor_left(&list) / 4, 5);
    while (cursor_left(&list)) {
        encode_event(out, &history, list.at);
        list.at += EVENT_PLACE_BYTES + LOG_HEADER_BYTES + (list.at[EVENT_PLACE_BYTES] & 15) * LOG_VALUE_BYTES;
    }
    for (unsigned i = 0; i < EVENT_COLUMNS; i++) {
        codec->columns[i].size = (size_t)(out[i] - codec->columns[i].bytes);
        section_put(body, tags[i], &codec->columns[i], section_level(compression));
    }
}

static bool decode_event(struct cursor in[EVENT_COLUMNS], struct event_history *history, struct buffer *list)
{
    struct cursor *outline = &in[COLUMN_OUTLINE];
    uint32_t type = cursor_byte(outline), form = cursor_byte(outline), count = form & ~(uint32_t)FORM_DATED;
    history->step += cursor_at_most(outline, CHUNK_MAX_RECORDS - history->step);
    history->instr += cursor_at_most(outline, UINT32_MAX - history->instr);
    if (outline->failed || count >= EVENT_MAX_VALUES || list->size > LIST_MAX_BYTES)
        return false;
    uint8_t *entry = buffer_reserve(list, EVENT_ENTRY_MAX_BYTES);
    uint8_t *values = entry + EVENT_PLACE_BYTES + LOG_HEADER_BYTES + LOG_VALUE_BYTES;
    list->size += (size_t)(values - entry) + (size_t)count * LOG_VALUE_BYTES;
    store_u64(entry, history->step | history->instr << 32);
    store_u32(entry + EVENT_PLACE_BYTES, type << 8 | (count + 1));
    store_u64(values - LOG_VALUE_BYTES,
              form &FORM_DATED ? history->ticks += cursor_signed(&in[COLUMN_TICKS]) : 0);

    size_t i = 0;
    uint64_t key = 0;
    enum event_subject subject = event_kind_of(type)->subject;
    if (count && subject_is_key(subject))
        store_u64(values + LOG_VALUE_BYTES * i++, key = cursor_number(outline));
    else if (count && subject == SUBJECT_ADDRESS)
        store_u64(values + LOG_VALUE_BYTES * i++, history->address += cursor_signed(&in[COLUMN_ADDRESSES]));
    for (uint64_t *context = context_of(history, type, key); i < count; i++)
        store_u64(values + LOG_VALUE_BYTES * i, context[i] += cursor_signed(&in[COLUMN_VALUES]));
    return true;
}

struct cursor events_decode(struct cursor body, struct buffer *storage)
{
    struct event_codec codec = {0};
    struct event_history history = {0};
    struct cursor in[EVENT_COLUMNS];
    for (unsigned i = 0; i < EVENT_COLUMNS; i++)
        in[i] = section_get(body, tags[i], CHUNK_MAX_SECTION_BYTES, &codec.columns[i]);
    buffer_as_array(storage, 1, EVENT_ENTRY_MAX_BYTES);
    bool sound = true;
    while (sound && cursor_left(&in[COLUMN_OUTLINE]))
        sound = decode_event(in, &history, storage);
    for (unsigned i = 0; i < EVENT_COLUMNS; i++)
        sound &= cursor_finished(&in[i]);
    event_codec_free(&codec);
    return (struct cursor){storage->bytes, storage->bytes + (sound ? storage->size : 0), .failed = !sound};
}

void event_codec_free(struct event_codec *codec)
{
    for (unsigned i = 0; i < EVENT_COLUMNS; i++)
        buffer_free(&codec->columns[i]);
}

void event_stream_start(struct event_stream *stream, struct cursor list)
{
    *stream = (struct event_stream){.in = list};
    event_stream_advance(stream);
}

void event_stream_advance(struct event_stream *stream)
{
    struct event *event = &stream->next.event;
    const uint8_t *at = stream->in.at;
    stream->valid = at < stream->in.end;
    if (!stream->valid)
        return;
    uint32_t header = load_u32(at + EVENT_PLACE_BYTES), count = (header & 15) - 1;
    stream->next.step = load_u32(at);
    event->instr = load_u32(at + sizeof(uint32_t));
    event->type = header >> 8;
    event->value_count = count;
    at += EVENT_PLACE_BYTES + LOG_HEADER_BYTES;
    event->ticks = load_u64(at);
    at += LOG_VALUE_BYTES;
    /* Every entry was given room for all values, and a loop of fixed length does not mispredict. */
#pragma GCC unroll 16
    for (size_t i = 0; i < G_N_ELEMENTS(event->raw); i++)
        event->raw[i] = load_u64(at + i * LOG_VALUE_BYTES) & (0 - (uint64_t)(i < count));
    stream->in.at = at + (size_t)count * LOG_VALUE_BYTES;
}

void event_apply(const struct event *event, uint64_t *registers)
{
    if (event->type != EVENT_STATE)
        return;
    registers[REGISTER_SP] = event->state.stack_pointer;
    registers[REGISTER_THREAD_POINTER] = event->state.thread_pointer;
    registers[REGISTER_SEGMENT_BASE] = event->state.segment_base;
}
