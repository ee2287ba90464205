/* chunk_plan.c: starts from the chunks in scope, and adds the past that they depend on. */
#include "scan/chunks/chunk_plan.h"

#include "scan/scan.h"

struct itinerary {
    struct selection *selection;
    const struct trace_info *info;
    const struct purpose *purpose;
    uint8_t *needs;
};

static uint8_t *need_of(const struct itinerary *itinerary, const struct chunk *chunk)
{
    return &itinerary->needs[chunk - itinerary->info->chunks];
}

/* The events before an instruction may close the chunk before its own, so a chunk's end counts too. */
static bool touches(const struct chunk *chunk, uint64_t from, uint64_t end)
{
    return chunk->first_instruction < end && chunk->first_instruction + chunk->counts.instructions >= from;
}

/* A stack needs the chunks before those times too, and so does a system call that ends within them. */
static bool is_in_time(const struct itinerary *itinerary, const struct chunk *chunk)
{
    struct bounds times = itinerary->selection->narrowing.time_ns;
    return !itinerary->selection->whole ||
           ((int64_t)chunk->start_ns <= times.high &&
            ((int64_t)chunk->end_ns >= times.low || itinerary->purpose->stacks ||
             itinerary->purpose->request.kernel_writes));
}

/* Raises the thread's chunks that touch those instructions. */
static void raise_range(struct itinerary *itinerary, uint32_t thread, uint64_t from, uint64_t end,
                        enum need need)
{
    const struct thread *owner = &itinerary->info->threads[thread];
    const struct chunk *chunk = trace_find_chunk(itinerary->selection->trace, thread, from - (from > 0));
    for (; chunk && chunk < owner->chunks + owner->chunk_count && chunk->first_instruction < end; chunk++) {
        if (touches(chunk, from, end) && is_in_time(itinerary, chunk))
            *need_of(itinerary, chunk) = MAX(*need_of(itinerary, chunk), need);
    }
}

/* Raises those that start by then. */
static void raise_past(struct itinerary *itinerary, uint32_t thread, uint64_t time_ns, enum need need)
{
    const struct thread *owner = &itinerary->info->threads[thread];
    for (size_t i = 0; i < owner->chunk_count && owner->chunks[i].start_ns <= time_ns; i++)
        *need_of(itinerary, &owner->chunks[i]) = MAX(*need_of(itinerary, &owner->chunks[i]), need);
}

static const struct chunk *last_needed(const struct itinerary *itinerary, uint32_t thread, enum need need)
{
    const struct thread *owner = &itinerary->info->threads[thread];
    for (size_t i = owner->chunk_count; i-- > 0;) {
        if (*need_of(itinerary, &owner->chunks[i]) >= need)
            return &owner->chunks[i];
    }
    return NULL;
}

/* A trace with windows restates the stack in every chunk. That does not show a function that has made a tail
 * call, so --function goes back to the start of the window. */
static uint64_t stack_start(const struct itinerary *itinerary, const struct thread *thread)
{
    uint64_t start = itinerary->selection->from;
    if (!itinerary->info->recording.has_windows)
        return 0;
    if (!itinerary->selection->functions)
        return start;
    size_t i = 0;
    while (i < thread->stretch_count && thread->stretches[i].first_instruction <= start)
        i++;
    if (i > 1 && thread->stretches[i - 2].window == thread->stretches[i - 1].window)
        i--;
    return i ? thread->stretches[i - 1].first_instruction : start;
}

/* Times depend on the locks that a thread holds, and a narrowing must not change them. */
static void add_lead_in(struct itinerary *itinerary, const struct thread *thread)
{
    const struct selection *selection = itinerary->selection;
    if (!selection->whole || !is_exact_order(itinerary->purpose->request.order) ||
        itinerary->info->thread_count == 1)
        return;
    size_t first = 0;
    while (first < thread->chunk_count && *need_of(itinerary, &thread->chunks[first]) != NEED_SCOPE)
        first++;
    if (first > 0 && first < thread->chunk_count &&
        touches(&thread->chunks[first - 1], selection->whole->from, UINT64_MAX))
        *need_of(itinerary, &thread->chunks[first - 1]) = NEED_SCOPE;
}

static void add_scope(struct itinerary *itinerary, uint32_t thread)
{
    const struct selection *selection = itinerary->selection;
    const struct thread *owner = &itinerary->info->threads[thread];
    if (!selection->windows)
        raise_range(itinerary, thread, selection->from, selection->end, NEED_SCOPE);
    for (size_t i = 0; selection->windows && i < owner->stretch_count; i++) {
        const struct stretch *stretch = &owner->stretches[i];
        uint64_t from = MAX(selection->from, stretch->first_instruction);
        uint64_t end = MIN(selection->end, stretch->first_instruction + stretch->instructions + 1);
        if (from < end && windows_have(selection->windows, stretch->window))
            raise_range(itinerary, thread, from, end, NEED_SCOPE);
    }
    /* The result of the last instruction's system call may start the next chunk. */
    if (itinerary->purpose->request.kernel_writes && selection->end < UINT64_MAX)
        raise_range(itinerary, thread, selection->end, selection->end + 1, NEED_EVENTS);
    add_lead_in(itinerary, owner);
    uint64_t start = stack_start(itinerary, owner);
    if (itinerary->purpose->stacks && start < selection->from && last_needed(itinerary, thread, NEED_SCOPE))
        raise_range(itinerary, thread, start, selection->from, NEED_STACK);
}

static void add_history(struct itinerary *itinerary)
{
    const struct trace_info *info = itinerary->info;
    g_autofree uint64_t *until_ns = g_new0(uint64_t, info->image_count);
    for (uint32_t thread = 0; thread < info->thread_count; thread++) {
        const struct chunk *last = last_needed(itinerary, thread, NEED_SCOPE);
        uint64_t *until = &until_ns[info->threads[thread].start.image];
        *until = last ? MAX(*until, MAX(last->end_ns, 1)) : *until;
    }
    enum need need = itinerary->purpose->allocation_stacks ? NEED_STACK : NEED_EVENTS;
    for (size_t i = info->image_count; i-- > 0;) {
        const struct image *image = &info->images[i];
        if (!until_ns[i])
            continue;
        uint64_t forked_ns = trace_time_ns(itinerary->selection->trace, image->start.ticks);
        for (size_t k = 0; k < image->thread_count; k++)
            raise_past(itinerary, image->threads[k], until_ns[i], need);
        if (image->thread_count && info->threads[image->threads[0]].chunk_count)
            forked_ns = MAX(forked_ns, info->threads[image->threads[0]].chunks[0].start_ns);
        if (image->start.origin == ORIGIN_FORK && image->start.parent != NO_IMAGE)
            until_ns[image->start.parent] = MAX(until_ns[image->start.parent], forked_ns);
    }
}

/* A process takes its stack from its creator, whose EVENT_SPAWN also tells whether they share memory. */
static void add_creators(struct itinerary *itinerary)
{
    const struct trace_info *info = itinerary->info;
    bool inherits = itinerary->purpose->stacks && !info->recording.has_windows;
    g_autofree uint64_t *until_ns = g_new0(uint64_t, info->thread_count);
    for (uint32_t thread = (uint32_t)info->thread_count; thread-- > 0;) {
        const struct thread *child = &info->threads[thread];
        if (until_ns[thread])
            raise_past(itinerary, thread, until_ns[thread], inherits ? NEED_STACK : NEED_EVENTS);
        uint32_t creator = child->start.creator;
        if (creator < thread && info->threads[creator].start.image != child->start.image &&
            last_needed(itinerary, thread, NEED_EVENTS))
            until_ns[creator] = MAX(until_ns[creator], child->chunks[0].start_ns);
    }
}

uint8_t *itinerary_of_file(struct selection *selection, const struct purpose *purpose)
{
    const struct trace_info *info = trace_info(selection->trace);
    struct itinerary itinerary = {selection, info, purpose, g_new0(uint8_t, info->chunk_count + 1)};
    size_t count = 0;
    const uint32_t *threads = selection_threads(selection, &count);
    for (size_t i = 0; i < count; i++)
        add_scope(&itinerary, threads[i]);
    if (purpose->history)
        add_history(&itinerary);
    add_creators(&itinerary);
    return itinerary.needs;
}

enum need itinerary_of_live_chunk(struct selection *selection, const struct purpose *purpose,
                                  const struct chunk *chunk)
{
    bool is_selected = selection_has_thread(selection, chunk->thread);
    if (is_selected && selection->windows)
        windows_note(selection->windows, &trace_info(selection->trace)->threads[chunk->thread]);
    if (is_selected && touches(chunk, selection->from, selection->end))
        return NEED_SCOPE;
    return purpose->stacks ? NEED_STACK : NEED_EVENTS;
}
