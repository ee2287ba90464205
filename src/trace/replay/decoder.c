#include "trace/replay/decoder.h"

#include "trace/replay/access_reader.h"

struct decoder {
    struct chunk_loader *loader;
    const struct loaded_chunk *loaded; /* NULL if the latest chunk was damaged. */
    enum decode_depth depth;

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
    decoder->loader = chunk_loader_new(trace);
    return decoder;
}

void decoder_trim(struct decoder *decoder)
{
    chunk_loader_trim(decoder->loader);
}

void decoder_free(struct decoder *decoder)
{
    if (!decoder)
        return;
    chunk_loader_free(decoder->loader);
    access_plan_free(&decoder->plan);
    g_free(decoder);
}

const struct loaded_chunk *decoder_loaded(const struct decoder *decoder)
{
    return decoder->loaded;
}

bool decoder_load(struct decoder *decoder, const struct chunk *chunk, enum decode_depth depth, GError **error)
{
    decoder->loaded = chunk_loader_load(decoder->loader, chunk, depth, error);
    if (!decoder->loaded)
        return false;
    decoder->depth = depth;
    event_stream_start(&decoder->events, decoder->loaded->events);
    decoder->event_time_ns = chunk->start_ns;
    decoder->next_step = 0;
    decoder->accesses_started = false;
    return true;
}

bool decoder_event(struct decoder *decoder, struct event *event)
{
    if (!decoder->loaded || !decoder->events.valid)
        return false;
    *event = decoder->events.next.event;
    event->instr += decoder->loaded->chunk.first_instruction;
    event->time_ns = loaded_chunk_time_ns(decoder->loaded, event->ticks, decoder->event_time_ns);
    decoder->event_time_ns = event->time_ns;
    event_stream_advance(&decoder->events);
    return true;
}

size_t decoder_steps(struct decoder *decoder, struct step *steps, size_t capacity)
{
    if (!decoder->loaded)
        return 0;
    g_assert(decoder->depth >= DECODE_FLOW);
    const struct records *records = &decoder->loaded->records;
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
    if (!decoder->loaded)
        return false;
    g_assert(decoder->depth == DECODE_ACCESSES);
    if (!decoder->accesses_started) {
        access_plan_defer(&decoder->plan, &decoder->loaded->records);
        routine_store_link(trace_routines(decoder->loaded->trace), &decoder->loaded->records, &decoder->plan);
        access_reader_start(&decoder->accesses, decoder->loaded, &decoder->plan);
    }
    decoder->accesses_started = true;
    access_reader_fill(&decoder->accesses, batch);
    return batch->count > 0;
}
