#include "library/parts.h"

#include "scan/chunks/chunk_plan.h"

static void add_part(GArray *parts, uint32_t thread, uint64_t from, int64_t last)
{
    struct narrowing part = NO_NARROWING;
    part.thread = (struct bounds){thread, thread};
    part.instr = (struct bounds){(int64_t)from, last};
    g_array_append_val(parts, part);
}

/* Adds a part for each full group of the thread's chunks. Returns the instructions after the last of them,
 * which start at *from. */
static uint64_t cut_thread(GArray *parts, uint32_t number, const struct trace_thread *thread,
                           const uint8_t *needs, uint64_t instructions, uint64_t *from)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < thread->chunk_count; i++) {
        const struct chunk *chunk = &thread->chunks[i];
        if (needs[i] != NEED_SCOPE || !chunk->counts.instructions)
            continue;
        if (sum >= instructions) {
            add_part(parts, number, *from, (int64_t)chunk->first_instruction - 1);
            *from = chunk->first_instruction;
            sum = 0;
        }
        sum += chunk->counts.instructions;
    }
    return sum;
}

GArray *parts_split(struct selection *selection, uint64_t instructions)
{
    const struct trace_info *info = trace_info(selection_trace(selection));
    g_autofree uint8_t *needs = chunk_plan_of_file(selection, &(struct decode_request){0});
    GArray *parts = g_array_new(false, false, sizeof(struct narrowing));
    instructions = MAX(instructions, 1);
    size_t count = 0;
    const uint32_t *threads = selection_threads(selection, &count);
    uint64_t room = 0; /* In the latest part, if that is of whole threads. */
    for (size_t place = 0; place < count; place++) {
        const struct trace_thread *thread = &info->threads[threads[place]];
        if (!thread->chunk_count)
            continue;
        uint64_t from = 0;
        uint64_t rest = cut_thread(parts, threads[place], thread, needs + (thread->chunks - info->chunks),
                                   instructions, &from);
        if (rest && !from && rest <= room) {
            g_array_index(parts, struct narrowing, parts->len - 1).thread.high = threads[place];
            room -= rest;
        } else if (rest) {
            add_part(parts, threads[place], from, INT64_MAX);
            room = from ? 0 : instructions - MIN(rest, instructions);
        }
    }
    return parts;
}
