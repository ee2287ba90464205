/* event_codec.c: a loop makes the same events at the same distances, so the outline repeats and zstd removes
 * it. What varies more is kept apart from that: values, the addresses of heap blocks, and ticks. */
#include "trace/codec/event_codec.h"

#include "model/event_kinds.h"
#include "trace/codec/records.h"
#include "trace/file/section.h"

enum column { COLUMN_OUTLINE, COLUMN_VALUES, COLUMN_ADDRESSES, COLUMN_TICKS };

enum {
    FORM_DATED = 16,
    /* What a log's worth of events takes as a list, if each is as short as can be. */
    LIST_MAX_BYTES = (LOG_MAX_BYTES + LOG_READ_SLACK) / 3 * 5,
};

static const unsigned tags[EVENT_COLUMNS] = {SECTION_EVENTS, SECTION_EVENT_VALUES, SECTION_EVENT_ADDRESSES,
                                             SECTION_EVENT_TICKS};

static uint64_t *context_of(struct event_history *history, uint32_t type, uint64_t key)
{
    return history->values[(type + 19 * key) % EVENT_CONTEXTS];
}

void events_start(struct event_codec *codec)
{
    memset(&codec->history, 0, sizeof codec->history);
    for (unsigned i = 0; i < EVENT_COLUMNS; i++)
        codec->columns[i].size = 0;
}

static inline void put_change(struct buffer *column, uint64_t *before, uint64_t value)
{
    buffer_put_signed(column, value - *before);
    *before = value;
}

/* As put_change. Close events differ by one byte or two at random, which must not take a branch. */
static inline void put_ticks(struct buffer *column, uint64_t *before, uint64_t ticks)
{
    uint64_t change = zigzag(ticks - *before);
    if (change >> 14) {
        put_change(column, before, ticks);
        return;
    }
    size_t more = change >= 0x80;
    uint8_t *out = buffer_reserve(column, NUMBER_MAX_BYTES);
    column->size += 1 + more;
    *before = ticks;
    out[0] = (uint8_t)(change | more << 7);
    out[1] = (uint8_t)(change >> 7);
}

/* There is room for the most that an event has. In a loop, often none of them has changed. */
static inline uint8_t *store_changes(uint8_t *out, uint64_t *context, const uint64_t *values, size_t count)
{
    size_t i = 0;
    while (i < count && values[i] == context[i])
        i++;
    memset(out, 0, EVENT_MAX_FIELDS);
    for (out += i; i < count; i++) {
        uint64_t value = values[i], change = value - context[i];
        context[i] = value;
        out = store_number(out, zigzag(change));
    }
    return out;
}

void events_put(struct event_codec *codec, uint64_t step, uint64_t instr, uint32_t header,
                const uint64_t *values)
{
    struct event_history *history = &codec->history;
    struct buffer *columns = codec->columns;
    uint32_t type = header >> 8, count = (header & 15) - 1;
    uint64_t ticks = *values++, key = 0;
    uint8_t *out = buffer_reserve(&columns[COLUMN_OUTLINE], 2 + 3 * NUMBER_MAX_BYTES);
    *out++ = (uint8_t)type;
    *out++ = (uint8_t)(count | (ticks ? FORM_DATED : 0));
    out = store_number(store_number(out, step - history->step), instr - history->instr);
    history->step = step;
    history->instr = instr;
    if (ticks)
        put_ticks(&columns[COLUMN_TICKS], &history->ticks, ticks);

    size_t i = 0;
    enum event_subject subject = event_kind_of(type)->subject;
    if (count && subject_is_key(subject))
        out = store_number(out, key = values[i++]);
    else if (count && subject == SUBJECT_ADDRESS)
        put_change(&columns[COLUMN_ADDRESSES], &history->address, values[i++]);
    columns[COLUMN_OUTLINE].size = (size_t)(out - columns[COLUMN_OUTLINE].bytes);

    out = buffer_reserve(&columns[COLUMN_VALUES], (size_t)EVENT_MAX_FIELDS * NUMBER_MAX_BYTES);
    out = store_changes(out, context_of(history, type, key) + i, values + i, count - i);
    columns[COLUMN_VALUES].size = (size_t)(out - columns[COLUMN_VALUES].bytes);
}

void events_finish(struct event_codec *codec, int level, struct buffer *body)
{
    for (unsigned i = 0; i < EVENT_COLUMNS; i++)
        section_put(body, tags[i], &codec->columns[i], i == COLUMN_TICKS ? section_slow_level(level) : level);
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
    struct cursor in[EVENT_COLUMNS];
    for (unsigned i = 0; i < EVENT_COLUMNS; i++)
        in[i] = section_get(body, tags[i], CHUNK_MAX_SECTION_BYTES, &codec.columns[i]);
    buffer_as_array(storage, 1, EVENT_ENTRY_MAX_BYTES);
    bool sound = true;
    while (sound && cursor_left(&in[COLUMN_OUTLINE]))
        sound = decode_event(in, &codec.history, storage);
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
