/* encoder.c: checks a raw log and copies it into `struct records`, which the codecs then compress.
 *
 * The log may change under us, so each header and value is read once, and judged only from the copy. */
#include "trace/write/encoder.h"

#include "base/cpu.h"
#include "model/event_kinds.h"
#include "trace/codec/event_codec.h"
#include "trace/codec/flow_codec.h"
#include "trace/codec/shared_values.h"
#include "trace/codec/stretch_codec.h"
#include "trace/codec/values/value_codec.h"
#include "trace/write/encoded_chunk.h"

enum { WORTH_SHARING_BYTES = 256 << 10 };

struct encoder {
    enum compression compression;
    /* By log id: the block's first edge << 4 | its number of exits, or 0. Only touched pages take memory. */
    uint32_t *known_blocks;
    GArray *known_ids; /* Those that are not 0. */

    struct records records;
    struct shared_values *shared_values;
    uint64_t *shared_area; /* The values of the records, if they lie in shared memory. */
    uint64_t varying[ACCESS_KINDS];
    struct buffer events;
    struct stretch_encoder stretches;
    uint32_t steps_before_end, values_before_end; /* Before the last dated event. */
    uint64_t start_ticks, end_ticks;
    unsigned large_chunks;
    bool was_sparse; /* The chunk before. */

    struct event_codec event_codec;
    struct flow_codec flow_codec;
    struct value_codec value_codec;
};

struct log_cursor {
    const uint8_t *at, *end;
    block_lookup *lookup;
    void *context;
    uint64_t instructions;
};

struct encoder *encoder_new(enum compression compression)
{
    struct encoder *encoder = g_new0(struct encoder, 1);
    encoder->compression = compression;
    encoder->known_blocks = g_new0(uint32_t, LOG_BLOCK_LIMIT);
    encoder->known_ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    return encoder;
}

void encoder_share_values(struct encoder *encoder, struct shared_values *shared_values)
{
    encoder->shared_values = shared_values;
}

void encoder_hurry(struct encoder *encoder, bool hurries)
{
    encoder->value_codec.hurries = hurries && encoder->compression == COMPRESSION_FAST;
}

void encoder_free(struct encoder *encoder)
{
    if (!encoder)
        return;
    shared_values_release(encoder->shared_values, encoder->shared_area);
    g_free(encoder->known_blocks);
    g_array_unref(encoder->known_ids);
    records_free(&encoder->records);
    buffer_free(&encoder->events);
    buffer_free(&encoder->stretches.list);
    event_codec_free(&encoder->event_codec);
    flow_codec_free(&encoder->flow_codec);
    value_codec_free(&encoder->value_codec);
    g_free(encoder);
}

static void start_chunk(struct encoder *encoder, size_t size_bytes)
{
    for (guint i = 0; i < encoder->known_ids->len; i++)
        encoder->known_blocks[g_array_index(encoder->known_ids, uint32_t, i)] = 0;
    g_array_set_size(encoder->known_ids, 0);
    encoder->was_sparse = records_are_sparse(encoder->records.value_count, encoder->records.step_count);
    records_reset(&encoder->records, size_bytes / LOG_HEADER_BYTES + 1);
    if (!encoder->shared_area && size_bytes >= WORTH_SHARING_BYTES)
        encoder->shared_area = shared_values_take(encoder->shared_values);
    if (encoder->shared_area)
        encoder->records.values = encoder->shared_area;
    else
        records_reserve_values(&encoder->records, size_bytes / LOG_VALUE_BYTES);
    memset(encoder->varying, 0, sizeof encoder->varying);
    encoder->events.size = 0;
    buffer_free(&encoder->stretches.list);
    encoder->stretches = (struct stretch_encoder){0};
}

static uint32_t read_header(const uint8_t *at)
{
    uint32_t header = load_u32(at);
    __asm__("" : "+r"(header)); /* Keeps the compiler from reading it a second time. */
    return header;
}

/* The hot loop: takes ordinary records of known blocks, and stops at any other. */
HOT_BODY void scan_records(struct encoder *encoder, struct log_cursor *in, bool is_sparse)
{
    struct records *records = &encoder->records;
    const uint32_t *known_blocks = encoder->known_blocks;
    struct edge *edges = records->edges;
    uint32_t *step = records->steps + records->step_count;
    uint64_t *values = records->values, instructions = in->instructions;
    size_t position = records->value_count;
    const uint8_t *at = in->at, *end = in->end;
    while (at < end) {
        uint32_t header = read_header(at);
        uint32_t known = known_blocks[header >> 8], exit = header >> 4 & 15;
        size_t count = header & 15;
        if (exit >= (known & 15))
            break;
        uint32_t index = (known >> 4) + exit;
        struct edge *edge = &edges[index];
        if (edge->common_count != count)
            break;
        at += LOG_HEADER_BYTES;
        if (!is_sparse || G_UNLIKELY(count)) {
            copy_record_values(values + position, at, count);
            at += count * LOG_VALUE_BYTES;
            position += count;
        }
        *step++ = index;
        edge->runs++;
        instructions += edge->instruction_count;
    }
    records->step_count = (uint32_t)(step - records->steps);
    records->value_count = (uint32_t)position;
    in->instructions = instructions;
    in->at = at;
}

HOT_BODY void scan_common_records_body(struct encoder *encoder, struct log_cursor *in)
{
    if (encoder->was_sparse)
        scan_records(encoder, in, true);
    else
        scan_records(encoder, in, false);
}
HOT_FUNCTION(scan_common_records, (struct encoder * encoder, struct log_cursor *in), (encoder, in))

/* Most events are of the later types, which need no checks. */
static bool take_structure(struct encoder *encoder, const struct log_cursor *in, uint32_t type,
                           uint32_t count, const uint64_t *values)
{
    if (type != EVENT_STATE && type != EVENT_WINDOW)
        return type != 0;
    if (count <= event_kinds[type].field_count)
        return false;
    if (type == EVENT_STATE)
        return true;
    struct window_event window;
    memcpy(&window, values + 1, sizeof window);
    if (window.number > UINT32_MAX || window.phase > PHASE_RUN)
        return false;
    stretch_encode_edge(&encoder->stretches, in->instructions, (uint32_t)window.number,
                        (enum phase)window.phase);
    return true;
}

static bool take_event(struct encoder *encoder, const struct log_cursor *in, uint32_t header,
                       const uint64_t *values)
{
    const struct records *records = &encoder->records;
    uint32_t type = header >> 8, count = header & 0xff;
    bool is_first = encoder->events.size == 0;
    if (count == 0 || count > EVENT_MAX_VALUES)
        return false;
    if (type == EVENT_VOID)
        return true;
    if ((is_first && type != EVENT_STATE) ||
        (type <= EVENT_WINDOW && !take_structure(encoder, in, type, count, values)))
        return false;
    event_list_append(&encoder->events, records->step_count, (uint32_t)in->instructions, header, values);
    if (is_first)
        encoder->start_ticks = encoder->end_ticks = values[0];
    if (is_first || values[0]) {
        encoder->end_ticks = MAX(encoder->end_ticks, values[0]);
        encoder->steps_before_end = records->step_count;
        encoder->values_before_end = records->value_count;
    }
    return true;
}

static bool learn_block(struct encoder *encoder, const struct log_cursor *in, uint32_t log_id)
{
    const struct block *block = in->lookup(in->context, log_id);
    if (!block || encoder->records.slot_count == CHUNK_MAX_BLOCKS)
        return false;
    encoder->known_blocks[log_id] = records_add_block(&encoder->records, block) << 4 | block->exit_count;
    g_array_append_val(encoder->known_ids, log_id);
    return true;
}

static bool take_block(struct encoder *encoder, struct log_cursor *in, uint32_t header,
                       const uint64_t *values)
{
    struct records *records = &encoder->records;
    uint32_t log_id = header >> 8, exit = header >> 4 & 15, count = header & 15;
    if (encoder->events.size == 0 || (!encoder->known_blocks[log_id] && !learn_block(encoder, in, log_id)))
        return false;
    uint32_t index = encoder->known_blocks[log_id] >> 4;
    const struct block *block = records->edges[index].block;
    if (exit < block->exit_count)
        index += exit;
    else if (exit == LOG_EXIT_CUT && count > 0 && values[count - 1] - 1 < block->instruction_count)
        index = records_add_cut(records, index, (uint8_t)values[--count]);
    else
        return false;

    struct edge *edge = &records->edges[index];
    if (edge->value_count != count ||
        (edge->traits & TRAIT_VARIES && !edge_count_varying(edge, values, encoder->varying)))
        return false;
    records->steps[records->step_count++] = index;
    records->value_count += count;
    edge->runs++;
    in->instructions += edge->instruction_count;
    return true;
}

static bool scan_any_record(struct encoder *encoder, struct log_cursor *in)
{
    uint32_t header = read_header(in->at);
    size_t value_bytes = (size_t)(header & 15) * LOG_VALUE_BYTES;
    uint64_t *values = encoder->records.values + encoder->records.value_count;
    copy_record_values(values, in->at + LOG_HEADER_BYTES, header & 15);
    __asm__("" ::: "memory"); /* From here on only the copy is read. */
    in->at += LOG_HEADER_BYTES + value_bytes;
    return header >> 8 < LOG_FIRST_BLOCK ? take_event(encoder, in, header, values)
                                         : take_block(encoder, in, header, values);
}

bool encoder_scan(struct encoder *encoder, const uint8_t *log, size_t size_bytes, block_lookup *lookup,
                  void *context)
{
    size_t usable_bytes = MIN(size_bytes, LOG_MAX_BYTES);
    struct log_cursor in = {.at = log, .end = log + usable_bytes, .lookup = lookup, .context = context};
    start_chunk(encoder, usable_bytes);
    while (in.at < in.end) {
        if (!scan_any_record(encoder, &in))
            return false;
        scan_common_records(encoder, &in);
    }
    return usable_bytes == size_bytes;
}

void encoder_profile(struct encoder *encoder, const struct profile_listener *listener, void *context)
{
    enum { MANY_EDGES = 8192, COUNTED_ONE_IN = 4, SAMPLE_SPACING = 61 };
    if (encoder->records.edge_count > MANY_EDGES && encoder->large_chunks++ % COUNTED_ONE_IN)
        return;
    const struct edge *edges = encoder->records.edges;
    const uint32_t *steps = encoder->records.steps;
    for (uint32_t i = 1; i < encoder->records.step_count; i += SAMPLE_SPACING)
        listener->sample(context, edges[steps[i - 1]].block, edges[steps[i - 1]].exit, edges[steps[i]].block);
    for (uint32_t i = 0; i < encoder->records.edge_count; i++)
        if (edges[i].runs && edges[i].exit != LOG_EXIT_CUT)
            listener->count(context, edges[i].block, edges[i].exit, edges[i].runs);
}

/* A killed thread's log has no closing event, so its last stamps may be later than every event. */
static uint64_t latest_ticks(const struct encoder *encoder)
{
    const struct records *records = &encoder->records;
    const uint64_t *values = records->values + encoder->values_before_end;
    uint64_t latest = encoder->end_ticks;
    for (uint64_t step = encoder->steps_before_end; step < records->step_count; step++) {
        const struct edge *edge = &records->edges[records->steps[step]];
        uint64_t stamp = edge->traits & TRAIT_STAMPS ? edge_latest_stamp(edge, values) : 0;
        latest = MAX(latest, stamp);
        values += edge->value_count;
    }
    return latest;
}

struct encoded_chunk *encoder_finish(struct encoder *encoder)
{
    if (encoder->events.size == 0)
        return NULL;
    uint64_t counts[ACCESS_KINDS];
    memcpy(counts, encoder->varying, sizeof counts);
    records_count_fixed(&encoder->records, counts);

    stretch_encode_edge(&encoder->stretches, counts[ACCESS_FETCH], 0, PHASE_GAP);

    struct encoded_chunk *chunk = g_new(struct encoded_chunk, 1);
    *chunk = (struct encoded_chunk){
        .counts = {counts[ACCESS_FETCH], counts[ACCESS_READ], counts[ACCESS_WRITE]},
        .start_ticks = encoder->start_ticks,
        .end_ticks = latest_ticks(encoder),
        .step_count = encoder->records.step_count,
        .stretches = encoder->stretches.list,
    };
    encoder->stretches.list = (struct buffer){0};
    events_encode(&encoder->event_codec, cursor_over(encoder->events.bytes, encoder->events.size),
                  encoder->compression, &chunk->body);
    flow_encode(&encoder->flow_codec, &encoder->records, encoder->compression, &chunk->body);
    if (encoder->records.value_count && encoder->shared_area)
        shared_values_put_section(encoder->shared_values, g_steal_pointer(&encoder->shared_area),
                                  &chunk->body);
    else if (encoder->records.value_count)
        values_encode(&encoder->value_codec, &encoder->records, encoder->compression, &chunk->body);
    encoder->events.size = 0;
    return chunk;
}

uint64_t encoded_chunk_instructions(const struct encoded_chunk *chunk)
{
    return chunk->counts.instructions;
}

void encoded_chunk_free(struct encoded_chunk *chunk)
{
    if (!chunk)
        return;
    buffer_free(&chunk->stretches);
    buffer_free(&chunk->body);
    g_free(chunk);
}
