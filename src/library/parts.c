#include "library/parts.h"

#include "scan/chunks/chunk_plan.h"

/* Adds a part for each full group of the thread's chunks. Returns the instructions after the last of them,
 * which start at *from. */
static uint64_t cut_thread(GArray *parts, size_t place, const struct thread *thread, const uint8_t *needs,
                           uint64_t instructions, uint64_t *from)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < thread->chunk_count; i++) {
        const struct chunk *chunk = &thread->chunks[i];
        if (needs[i] != NEED_SCOPE || !chunk->counts.instructions)
            continue;
        if (sum >= instructions) {
            g_array_append_vals(parts, &(struct part){place, 1, *from, chunk->first_instruction}, 1);
            *from = chunk->first_instruction;
            sum = 0;
        }
        sum += chunk->counts.instructions;
    }
    return sum;
}

GArray *parts_split(struct selection *selection, uint64_t instructions)
{
    const struct trace_info *info = trace_info(selection->trace);
    g_autofree uint8_t *needs = itinerary_of_file(selection, &(struct purpose){0});
    GArray *parts = g_array_new(false, false, sizeof(struct part));
    instructions = MAX(instructions, 1);
    size_t count = 0;
    const uint32_t *threads = selection_threads(selection, &count);
    uint64_t room = 0; /* In the latest part, if that is of whole threads. */
    for (size_t place = 0; place < count; place++) {
        const struct thread *thread = &info->threads[threads[place]];
        if (!thread->chunk_count)
            continue;
        uint64_t from = 0;
        uint64_t rest =
            cut_thread(parts, place, thread, needs + (thread->chunks - info->chunks), instructions, &from);
        if (rest && !from && rest <= room) {
            struct part *latest = &g_array_index(parts, struct part, parts->len - 1);
            latest->thread_count = place + 1 - latest->first_thread;
            room -= rest;
        } else if (rest) {
            g_array_append_vals(parts, &(struct part){place, 1, from, UINT64_MAX}, 1);
            room = from ? 0 : instructions - MIN(rest, instructions);
        }
    }
    return parts;
}

/* Times depend on the locks that a thread holds, so reading starts at the end of the chunk before. */
static uint64_t lead_in(const struct selection *selection, uint64_t from)
{
    uint64_t start = from;
    for (guint i = 0; i < selection->threads->len; i++) {
        const struct chunk *chunk =
            trace_find_chunk(selection->trace, g_array_index(selection->threads, uint32_t, i), from);
        if (chunk)
            start = MIN(start, chunk->first_instruction - (chunk->first_instruction > 0));
    }
    return start;
}

bool parts_narrow(struct selection *selection, struct part part)
{
    GArray *threads = selection->threads;
    g_array_set_size(threads, (guint)(part.first_thread + part.thread_count));
    if (part.first_thread)
        g_array_remove_range(threads, 0, (guint)part.first_thread);
    for (guint thread = 0; thread < selection->verdicts->len; thread++)
        selection->verdicts->data[thread] = false;
    for (guint i = 0; i < threads->len; i++)
        selection->verdicts->data[g_array_index(threads, uint32_t, i)] = true;
    uint64_t start = lead_in(selection, part.from);
    selection->from = MAX(selection->from, start);
    selection->end = MIN(selection->end, part.end);
    return MAX(selection->from, part.from) < selection->end;
}
