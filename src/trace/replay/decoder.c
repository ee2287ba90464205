/* decoder.c: loading does all the checking, so that nothing of a chunk is handed out unless all of it is
 * sound. */
#include "trace/replay/decoder.h"

#include "trace/codec/flow_codec.h"
#include "trace/codec/shared_values.h"
#include "trace/codec/values/value_codec.h"
#include "trace/file/section.h"
#include "trace/replay/access_reader.h"

struct decoder {
    struct trace *trace;
    struct loaded_chunk loaded;
    enum decode_depth depth;
    bool sound;
    struct block_lease lease;
    enum lease_outcome lending;

    struct buffer event_storage;
    struct flow_codec flow_codec;
    struct value_codec value_codec;

    struct event_stream events;
    uint64_t event_time_ns;
    uint32_t next_step;
    bool accesses_started;
    struct access_plan plan;
    struct access_reader accesses;
};

struct decoder *decoder_new(struct trace *trace)
{
    struct decoder *decoder = g_new0(struct decoder, 1);
    decoder->trace = trace;
    decoder->loaded.trace = trace;
    return decoder;
}

void decoder_trim(struct decoder *decoder)
{
    flow_codec_free(&decoder->flow_codec);
    value_codec_free(&decoder->value_codec);
}

void decoder_free(struct decoder *decoder)
{
    if (!decoder)
        return;
    decoder_trim(decoder);
    block_lease_clear(&decoder->lease);
    records_free(&decoder->loaded.records);
    buffer_free(&decoder->event_storage);
    access_plan_free(&decoder->plan);
    g_free(decoder);
}

const struct loaded_chunk *decoder_loaded(const struct decoder *decoder)
{
    return &decoder->loaded;
}

static const struct block *borrow_blocks(void *context, const uint32_t *ids, size_t count)
{
    struct decoder *decoder = context;
    decoder->lending = block_store_lend(decoder->trace->catalog.blocks, ids, count, &decoder->lease);
    return decoder->lending == LEASE_GRANTED ? (const struct block *)decoder->lease.blocks.bytes : NULL;
}

/* Whether the events lie within the chunk, and, if its flow is known, between the records that they claim. */
static bool events_fit(const struct loaded_chunk *loaded, uint32_t step_count, bool has_flow)
{
    const struct records *records = &loaded->records;
    struct event_stream events;
    uint64_t step = 0, instr = 0;
    for (event_stream_start(&events, loaded->events); events.valid; event_stream_advance(&events)) {
        if (events.next.step > step_count || events.next.event.instr > loaded->chunk.counts.instructions)
            return false;
        for (; has_flow && step < events.next.step; step++)
            instr += records->edges[records->steps[step]].instruction_count;
        if (has_flow && instr != events.next.event.instr)
            return false;
    }
    return !events.in.failed;
}

static bool count_varying(const struct records *records, uint64_t counts[ACCESS_KINDS])
{
    uint64_t left = records_count_trait(records, TRAIT_VARIES);
    const uint64_t *values = records->values;
    for (const uint32_t *step = records->steps; left; step++) {
        const struct edge *edge = &records->edges[*step];
        if (edge->traits & TRAIT_VARIES) {
            if (!edge_count_varying(edge, values, counts))
                return false;
            left--;
        }
        values += edge->value_count;
    }
    return true;
}

static bool load_values(struct decoder *decoder, struct cursor body)
{
    struct records *records = &decoder->loaded.records;
    records->values = loans_find(decoder->trace->loans, body);
    if (!records->values)
        return values_decode(&decoder->value_codec, body, records);
    uint64_t count = 0;
    for (uint32_t i = 0; i < records->edge_count; i++)
        count += (uint64_t)records->edges[i].runs * records->edges[i].value_count;
    records->value_count = (uint32_t)count;
    return count <= CHUNK_MAX_VALUES;
}

/* This and the next return what is wrong, or NULL. */
static const char *load_records(struct decoder *decoder, struct cursor body, uint32_t step_count)
{
    struct records *records = &decoder->loaded.records;
    const struct counts *stated = &decoder->loaded.chunk.counts;
    static const char *const flow_problems[] = {
        [LEASE_GRANTED] = "its control flow is malformed",
        [LEASE_LACKS_BLOCK] = "it needs a block that is lost",
        [LEASE_TOO_LARGE] = "its blocks need more than the 1 GiB that a reader decodes at once",
    };
    decoder->lending = LEASE_GRANTED;
    if (!flow_decode(&decoder->flow_codec, body, step_count, borrow_blocks, decoder, records))
        return flow_problems[decoder->lending];
    uint64_t counts[ACCESS_KINDS] = {0};
    records_count_fixed(records, counts);
    if (counts[ACCESS_FETCH] != stated->instructions)
        return "its count of instructions is wrong";
    if (decoder->depth == DECODE_FLOW)
        return NULL;
    if (!load_values(decoder, body) || !count_varying(records, counts))
        return "its values are malformed";
    if (counts[ACCESS_READ] != stated->reads || counts[ACCESS_WRITE] != stated->writes)
        return "its counts of accesses are wrong";
    return NULL;
}

static const char *load(struct decoder *decoder)
{
    struct loaded_chunk *loaded = &decoder->loaded;
    struct frame frame;
    struct chunk_head head;
    if (!container_fetch(&decoder->trace->container, loaded->chunk.offset, FRAME_CHUNK, &frame))
        return "wrong checksum";
    if (!chunk_head_read(&frame.head, &head) || head.first_instruction != loaded->chunk.first_instruction ||
        memcmp(&head.counts, &loaded->chunk.counts, sizeof head.counts) != 0)
        return "the index describes it differently";
    if (head.codec != CHUNK_CODEC)
        return "its codec needs a newer furrow";

    bool has_flow = decoder->depth >= DECODE_FLOW;
    const char *problem = has_flow ? load_records(decoder, frame.body, head.step_count) : NULL;
    if (problem)
        return problem;
    loaded->events = events_decode(frame.body, &decoder->event_storage);
    return events_fit(loaded, head.step_count, has_flow) ? NULL : "its events are malformed";
}

bool decoder_load(struct decoder *decoder, const struct chunk *chunk, enum decode_depth depth, GError **error)
{
    decoder->loaded.chunk = *chunk;
    decoder->depth = depth;
    const char *problem = load(decoder);
    decoder->sound = !problem;
    if (problem) {
        const char *line = trace_damage_chunk(decoder->trace, chunk, problem);
        return error_set(error, ERROR_DAMAGED, "%s", line);
    }
    event_stream_start(&decoder->events, decoder->loaded.events);
    decoder->event_time_ns = chunk->start_ns;
    decoder->next_step = 0;
    decoder->accesses_started = false;
    return true;
}

uint64_t loaded_chunk_time_ns(const struct loaded_chunk *loaded, uint64_t ticks, uint64_t earliest_ns)
{
    uint64_t time_ns = trace_time_ns(loaded->trace, ticks);
    return CLAMP(time_ns, earliest_ns, loaded->chunk.end_ns);
}

bool decoder_event(struct decoder *decoder, struct event *event)
{
    if (!decoder->sound || !decoder->events.valid)
        return false;
    *event = decoder->events.next.event;
    event->instr += decoder->loaded.chunk.first_instruction;
    event->time_ns = loaded_chunk_time_ns(&decoder->loaded, event->ticks, decoder->event_time_ns);
    decoder->event_time_ns = event->time_ns;
    event_stream_advance(&decoder->events);
    return true;
}

size_t decoder_steps(struct decoder *decoder, struct step *steps, size_t capacity)
{
    if (!decoder->sound)
        return 0;
    g_assert(decoder->depth >= DECODE_FLOW);
    const struct records *records = &decoder->loaded.records;
    const uint32_t *next = records->steps + decoder->next_step;
    size_t count = MIN(capacity, records->step_count - decoder->next_step);
    for (size_t i = 0; i < count; i++) {
        const struct edge *edge = &records->edges[next[i]];
        steps[i] = (struct step){edge->block, edge->instruction_count, edge->taken};
    }
    decoder->next_step += (uint32_t)count;
    return count;
}

bool decoder_accesses(struct decoder *decoder, struct access_batch *batch)
{
    batch->count = 0;
    if (!decoder->sound)
        return false;
    g_assert(decoder->depth == DECODE_ACCESSES);
    if (!decoder->accesses_started) {
        access_plan_defer(&decoder->plan, &decoder->loaded.records);
        routine_store_link(decoder->trace->routines, &decoder->loaded.records, &decoder->plan);
        access_reader_start(&decoder->accesses, &decoder->loaded, &decoder->plan);
    }
    decoder->accesses_started = true;
    access_reader_fill(&decoder->accesses, batch);
    return batch->count > 0;
}
