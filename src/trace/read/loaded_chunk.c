#include "trace/read/loaded_chunk.h"

#include "trace/codec/event_codec.h"
#include "trace/codec/flow_codec.h"
#include "trace/codec/head_codec.h"
#include "trace/codec/shared_values.h"
#include "trace/codec/values/value_codec.h"
#include "trace/read/trace_private.h"

struct chunk_loader {
    struct loaded_chunk loaded;
    struct block_lease lease;
    enum lease_outcome lease_outcome;
    struct buffer event_storage;
    struct flow_codec flow_codec;
    struct value_codec value_codec;
};

struct chunk_loader *chunk_loader_new(struct trace *trace)
{
    struct chunk_loader *loader = g_new0(struct chunk_loader, 1);
    loader->loaded.trace = trace;
    return loader;
}

void chunk_loader_trim(struct chunk_loader *loader)
{
    flow_codec_free(&loader->flow_codec);
    value_codec_free(&loader->value_codec);
}

void chunk_loader_free(struct chunk_loader *loader)
{
    chunk_loader_trim(loader);
    block_lease_clear(&loader->lease);
    records_free(&loader->loaded.records);
    buffer_free(&loader->event_storage);
    g_free(loader);
}

static const struct block *lease_blocks(void *context, const uint32_t *ids, size_t count)
{
    struct chunk_loader *loader = context;
    loader->lease_outcome =
        block_store_lease(loader->loaded.trace->catalog.blocks, ids, count, &loader->lease);
    return loader->lease_outcome == LEASE_GRANTED ? (const struct block *)loader->lease.blocks.bytes : NULL;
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

static bool load_values(struct chunk_loader *loader, struct cursor body)
{
    struct records *records = &loader->loaded.records;
    records->values = shared_values_find(loader->loaded.trace->shared_values, body);
    if (!records->values)
        return values_decode(&loader->value_codec, body, records);
    uint64_t count = 0;
    for (uint32_t i = 0; i < records->edge_count; i++)
        count += (uint64_t)records->edges[i].runs * records->edges[i].value_count;
    records->value_count = (uint32_t)count;
    return count <= CHUNK_MAX_VALUES;
}

static bool load_records(struct chunk_loader *loader, struct cursor body, uint32_t step_count,
                         enum decode_depth depth, GError **error)
{
    struct records *records = &loader->loaded.records;
    const struct counts *stated = &loader->loaded.chunk.counts;
    static const char *const flow_faults[] = {
        [LEASE_GRANTED] = "its control flow is malformed",
        [LEASE_LACKS_BLOCK] = "it needs a block that is lost",
        [LEASE_TOO_LARGE] = "its blocks need more than the 1 GiB that a reader decodes at once",
    };
    loader->lease_outcome = LEASE_GRANTED;
    if (!flow_decode(&loader->flow_codec, body, step_count, lease_blocks, loader, records))
        return error_set(error, ERROR_DAMAGED, "%s", flow_faults[loader->lease_outcome]);
    uint64_t counts[ACCESS_KINDS] = {0};
    records_count_fixed(records, counts);
    if (counts[ACCESS_FETCH] != stated->instructions)
        return error_set(error, ERROR_DAMAGED, "its count of instructions is wrong");
    if (depth == DECODE_FLOW)
        return true;
    if (!load_values(loader, body) || !count_varying(records, counts))
        return error_set(error, ERROR_DAMAGED, "its values are malformed");
    if (counts[ACCESS_READ] != stated->reads || counts[ACCESS_WRITE] != stated->writes)
        return error_set(error, ERROR_DAMAGED, "its counts of accesses are wrong");
    return true;
}

static bool load(struct chunk_loader *loader, enum decode_depth depth, GError **error)
{
    struct loaded_chunk *loaded = &loader->loaded;
    struct frame frame;
    if (!container_fetch(&loaded->trace->container, loaded->chunk.offset, FRAME_CHUNK, &frame))
        return error_set(error, ERROR_DAMAGED, "wrong checksum");
    struct chunk_head head = head_read_chunk(&frame.head);
    if (frame.head.failed || head.first_instruction != loaded->chunk.first_instruction ||
        memcmp(&head.counts, &loaded->chunk.counts, sizeof head.counts) != 0)
        return error_set(error, ERROR_DAMAGED, "the index describes it differently");
    if (head.codec != CHUNK_CODEC)
        return error_set(error, ERROR_DAMAGED, "its codec needs a newer furrow");

    bool has_flow = depth >= DECODE_FLOW;
    if (has_flow && !load_records(loader, frame.body, head.step_count, depth, error))
        return false;
    loaded->stretches = head.stretches;
    loaded->events = events_decode(frame.body, &loader->event_storage);
    return events_fit(loaded, head.step_count, has_flow) ||
           error_set(error, ERROR_DAMAGED, "its events are malformed");
}

const struct loaded_chunk *chunk_loader_load(struct chunk_loader *loader, const struct chunk *chunk,
                                             enum decode_depth depth, GError **error)
{
    g_autoptr(GError) cause = NULL;
    loader->loaded.chunk = *chunk;
    if (load(loader, depth, &cause))
        return &loader->loaded;
    error_set(error, ERROR_DAMAGED, "%s", trace_damage_chunk(loader->loaded.trace, chunk, cause->message));
    return NULL;
}

uint64_t loaded_chunk_time_ns(const struct loaded_chunk *loaded, uint64_t ticks, uint64_t earliest_ns)
{
    uint64_t time_ns = trace_time_ns(loaded->trace, ticks);
    return CLAMP(time_ns, earliest_ns, loaded->chunk.end_ns);
}
