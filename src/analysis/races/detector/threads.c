/* threads.c: processes and threads, from their first batch to their last, and the operations on their clocks.
 */
#include "analysis/races/detector.h"

#include "trace/read/live.h"

enum {
    /* Beyond so many slots, that of an ended thread is reused even if nobody waited for it. Its accesses then
     * count as ordered, but clocks stay short. */
    ROOMY_SLOTS = 256,
    THREAD_RECORD_BYTES = 2304, /* What glibc keeps at a thread's fs base; the rest of its mapping. */
    MAX_THREAD_LOCAL_BYTES = 1 << 30,
    ENDED_SLACK_NS = 1000000,
};

struct tenant {
    uint64_t first_epoch;
    uint32_t thread;
};

/* What a thread leaves for one that it makes, or for one that joins it. */
struct legacy {
    uint64_t key;
    struct clock clock;
    uint64_t turn; /* Of the spawn; of the start of a join that is under way, or 0. */
    uint32_t joiners;
    uint32_t window; /* Of the spawn, counted from 1; 0 in a gap. */
    bool by_library;
};

static void free_legacy(void *data)
{
    clock_clear(&((struct legacy *)data)->clock);
    g_free(data);
}

static struct legacy *legacy_at(GHashTable *table, uint64_t key)
{
    struct legacy *legacy = g_hash_table_lookup(table, &key);
    if (!legacy) {
        legacy = g_new0(struct legacy, 1);
        legacy->key = key;
        g_hash_table_add(table, legacy);
    }
    return legacy;
}

void thread_split_epoch(struct race_thread *thread)
{
    thread->epoch = epoch_of(thread->slot, ++thread->process->time);
    clock_learn(thread->clock, thread->epoch);
}

void thread_tick(struct race_thread *thread)
{
    thread_split_epoch(thread);
    thread->first_unshared_epoch = thread->epoch;
}

void thread_release(struct race_thread *thread, struct clock *into)
{
    clock_join(into, thread->clock);
    thread_tick(thread);
}

void thread_acquire_all(struct race_thread *thread, bool even_unreleased)
{
    for (uint32_t i = 0; i < thread->process->slots->len; i++) {
        const struct slot *slot = slot_at(thread->process, i);
        if (!slot->thread) {
            clock_learn(thread->clock, slot->last_epoch);
        } else if (slot->thread != thread) {
            if (even_unreleased)
                thread_tick(slot->thread);
            clock_learn(thread->clock, slot->thread->epoch - epoch_of(0, 1));
        }
    }
}

/* While some thread is not seen, it may pass on any release to any acquire. */
void thread_acquire(struct race_thread *thread, const struct clock *from)
{
    const struct process *process = thread->process;
    const struct races *races = process->races;
    clock_join(thread->clock, from);
    if (G_UNLIKELY(races->is_cut || process->unseen || races->batch->time_ns < process->unseen_until_ns))
        thread_acquire_all(thread, races->is_cut);
}

void thread_set_gap(struct race_thread *thread, bool in_gap)
{
    struct process *process = thread->process;
    bool has_left = in_gap && !process->races->settings.trust_gaps;
    process->unseen += has_left - thread->has_left_window;
    thread->has_left_window = has_left;
    thread->in_gap = in_gap;
    thread_tick(thread);
}

void thread_resume(struct race_thread *thread, const struct batch *batch)
{
    struct races *races = thread->process->races;
    g_array_set_size(thread->callbacks, 0);
    thread->in_gap = thread->has_missed = false;
    thread->transfer = TRANSFER_NONE;
    if (trace_info(races->trace)->recording.has_windows && batch->instr == 0 &&
        batch->window + 1 == thread->spawn_window)
        return;
    if (races->settings.trust_gaps && trace_info(races->trace)->recording.has_windows)
        return;
    thread->process->has_gaps = true;
    thread->unseen_depth = batch->stack ? batch->stack->depth : 0;
    thread_acquire_all(thread, races->is_cut);
}

static void free_slot(void *data)
{
    struct slot *slot = data;
    clock_clear(&slot->clock);
    g_array_unref(slot->tenants);
    g_free(slot);
}

/* The time from which the trace has every thread of the image: --keep-last and damage take chunks away. */
static uint64_t whole_from_ns(const struct trace *trace, const struct image *image)
{
    const struct trace_info *info = trace_info(trace);
    uint64_t from_ns = 0;
    for (const struct note *note = info->notes; note < info->notes + info->note_count; note++) {
        if (note->kind == NOTE_DROPPED)
            from_ns = trace_time_ns(trace, note->ticks) + 1;
    }
    for (size_t i = 0; i < image->thread_count; i++) {
        const struct thread *thread = &info->threads[image->threads[i]];
        uint64_t next = 0;
        for (const struct chunk *chunk = thread->chunks; chunk < thread->chunks + thread->chunk_count;
             chunk++) {
            if (chunk->first_instruction != next)
                from_ns = MAX(from_ns, chunk->start_ns + 1);
            next = chunk->first_instruction + chunk->counts.instructions;
        }
    }
    return from_ns;
}

static struct process *new_process(struct races *races, uint32_t image)
{
    const struct trace_info *info = trace_info(races->trace);
    struct process *process = g_new0(struct process, 1);
    process->races = races;
    process->image = image;
    process->slots = g_ptr_array_new_with_free_func(free_slot);
    process->unseen_until_ns =
        trace_is_live(races->trace) ? 0 : whole_from_ns(races->trace, &info->images[image]);
    process->shadow.drop = sync_forget;
    process->shadow.context = process;
    process->spawns = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_legacy, NULL);
    process->exits = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_legacy, NULL);
    process->channels = sync_new();
    process->files = g_hash_table_new(NULL, NULL);
    process->findings = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_array_append_val(races->open_images, image);
    return process;
}

static void free_thread(struct race_thread *thread)
{
    struct process *process = thread->process;
    thread->stamps++;
    thread->unsure_epoch = 0;
    variables_settle(thread);
    thread_set_gap(thread, false);
    struct slot *slot = slot_at(process, thread->slot);
    slot->thread = NULL;
    slot->last_epoch = thread->epoch;
    process->running--;
    process->races->threads->pdata[thread->number] = NULL;
    sync_drop(thread->awaited);
    g_ptr_array_unref(thread->reading);
    g_array_unref(thread->callbacks);
    g_free(thread);
}

/* A running thread's last records can be lost if it is killed or let go, and with them a release. */
static void doubt_last_epoch(struct race_thread *thread)
{
    struct process *process = thread->process;
    enum ending ending = trace_info(process->races->trace)->images[process->image].end.ending;
    if (ending == ENDING_EXIT || ending == ENDING_EXEC || thread->is_in_kernel)
        return;
    for (uint32_t i = 0; i < process->slots->len; i++) {
        if (i != thread->slot)
            findings_excuse(process, thread->clock, epoch_of(i, 0), thread->turn + 1,
                            ++process->races->excuses);
    }
}

static void free_process(struct process *process)
{
    struct race_report *report = &process->races->report;
    report->threads += process->started > 1 ? process->started : 0;
    report->has_gaps |= process->started > 1 && (process->has_gaps || process->races->is_cut);
    for (uint32_t i = 0; i < process->slots->len; i++) {
        struct race_thread *thread = slot_at(process, i)->thread;
        if (thread) {
            doubt_last_epoch(thread);
            free_thread(thread);
        }
    }
    process->races->processes->pdata[process->image] = NULL;
    shadow_clear(&process->shadow);
    for (size_t i = 0; i < RECENT_VARIABLES; i++)
        sync_drop(process->freed[i].sync);
    g_ptr_array_unref(process->slots);
    g_hash_table_destroy(process->spawns);
    g_hash_table_destroy(process->exits);
    sync_drop(process->channels);
    g_hash_table_destroy(process->files);
    openmp_free(process->openmp);
    map64_clear(&process->codes);
    g_hash_table_destroy(process->findings);
    g_free(process);
}

/* No event says that a process has ended. */
static void close_images(struct races *races, uint64_t now_ns)
{
    for (guint i = races->open_images->len; i-- > 0;) {
        uint32_t image = g_array_index(races->open_images, uint32_t, i);
        const struct image_end *end = &trace_info(races->trace)->images[image].end;
        if (now_ns == UINT64_MAX || (end->ending != ENDING_UNKNOWN &&
                                     trace_time_ns(races->trace, end->ticks) + ENDED_SLACK_NS < now_ns)) {
            free_process(races->processes->pdata[image]);
            g_array_remove_index_fast(races->open_images, i);
        }
    }
}

void threads_finish(struct races *races)
{
    close_images(races, UINT64_MAX);
}

/* One whose last thread `known` is ordered after, if there is one. MAX_SLOTS if all are taken. */
static uint32_t choose_slot(struct process *process, const struct clock *known)
{
    uint32_t oldest = MAX_SLOTS;
    for (uint32_t i = 0; i < process->slots->len; i++) {
        const struct slot *slot = slot_at(process, i);
        if (slot->thread)
            continue;
        if (clock_knows(known, slot->last_epoch))
            return i;
        if (oldest == MAX_SLOTS || slot->last_epoch < slot_at(process, oldest)->last_epoch)
            oldest = i;
    }
    if (process->slots->len == MAX_SLOTS || (oldest != MAX_SLOTS && process->slots->len >= ROOMY_SLOTS))
        return oldest;
    struct slot *slot = g_new0(struct slot, 1);
    slot->tenants = g_array_new(false, false, sizeof(struct tenant));
    g_ptr_array_add(process->slots, slot);
    return process->slots->len - 1;
}

static void **place_in(GPtrArray *array, uint32_t index)
{
    if (index >= array->len)
        g_ptr_array_set_size(array, (int)index + 1);
    return &array->pdata[index];
}

static struct race_thread *new_thread(struct process *process, uint32_t number, struct legacy *spawn)
{
    uint32_t index = choose_slot(process, &spawn->clock);
    if (index == MAX_SLOTS)
        return NULL;
    struct slot *slot = slot_at(process, index);
    struct race_thread *thread = slot->thread = g_new(struct race_thread, 1);
    *thread = (struct race_thread){
        .process = process,
        .clock = &slot->clock,
        .number = number,
        .slot = index,
        .spawn_turn = spawn->turn,
        .spawn_window = spawn->window,
        .in_gap = trace_info(process->races->trace)->recording.has_windows,
        .turn = process->races->turn,
        .stamp_turn = process->races->turn,
        .has_library_stack = spawn->by_library,
        .reading = g_ptr_array_new_with_free_func(sync_drop),
        .unseen_depth = -1,
        .callbacks = g_array_new(false, false, sizeof(struct callback)),
    };
    clock_clear(thread->clock);
    clock_join(thread->clock, &spawn->clock);
    thread_tick(thread);
    g_array_append_vals(slot->tenants, &(struct tenant){thread->epoch, number}, 1);
    process->running++;
    process->is_alone = ++process->started == 1;
    *place_in(process->races->threads, number) = thread;
    return thread;
}

struct race_thread *threads_start(struct races *races, const struct batch *batch)
{
    if (!*place_in(races->processes, batch->image)) {
        close_images(races, batch->time_ns);
        races->processes->pdata[batch->image] = new_process(races, batch->image);
    }
    struct process *process = races->processes->pdata[batch->image];
    const struct trace_info *info = trace_info(races->trace);
    const struct thread_start *start = &info->threads[batch->thread].start;
    uint64_t key = (uint64_t)start->creator << 32 | start->serial;
    struct legacy *spawn = legacy_at(process->spawns, key);
    struct race_thread *thread = new_thread(process, batch->thread, spawn);
    if (thread)
        thread->has_missed =
            races->is_cut || trace_time_ns(races->trace, start->ticks) < process->unseen_until_ns;
    if (thread && !spawn->turn) {
        thread_acquire_all(thread, true);
        if (info->images[batch->image].start.origin == ORIGIN_ATTACH)
            thread->unseen_depth = batch->stack ? batch->stack->depth : 0;
    }
    if (thread && process->started > 1 && start->stack_end) {
        const struct object *stack =
            objects_find(scan_objects(races->scan), batch->thread, start->stack_end - 1);
        uint64_t first = start->stack_start ? start->stack_start : stack ? stack->address : start->stack_end;
        /* A thread from before the trace's start has its stack already. */
        if (first < start->stack_end && (start->creator != NO_THREAD || batch->instr == 0))
            shadow_forget(&process->shadow, first, start->stack_end - first, NULL, NULL);
    }
    g_hash_table_remove(process->spawns, &key);
    return thread;
}

void threads_spawn(struct race_thread *thread, uint64_t serial, uint64_t flags)
{
    struct process *process = thread->process;
    if (!(flags & SPAWN_SHARES_MEMORY) || !(flags & SPAWN_THREAD))
        return;
    struct legacy *spawn = legacy_at(process->spawns, (uint64_t)thread->number << 32 | (uint32_t)serial);
    const struct call_frame *stack = process->races->batch->stack;
    spawn->turn = process->races->turn;
    spawn->by_library = thread->in_gap || thread->has_missed || !stack ||
                        sites_caller_owner(process->races, stack) == OWNER_LIBC;
    process->races->report.unknown_threads |= !spawn->by_library;
    spawn->window = thread->in_gap ? 0 : process->races->batch->window + 1;
    thread_release(thread, &spawn->clock);
    process->is_alone = false;
}

/* The C library keeps a thread's own variables between its stack and its fs base, and reuses all three. */
void threads_set_self(struct race_thread *thread, uint64_t self)
{
    struct process *process = thread->process;
    uint64_t stack_end = trace_info(process->races->trace)->threads[thread->number].start.stack_end;
    if (thread->has_library_stack && self - stack_end < MAX_THREAD_LOCAL_BYTES)
        shadow_forget(&process->shadow, stack_end, self - stack_end + THREAD_RECORD_BYTES, NULL, NULL);
    thread->has_library_stack = false;
    thread->self = self;
}

/* The thread before it with this pthread_t was detached, unless a join of that one has yet to return. */
void threads_exit(struct race_thread *thread)
{
    struct legacy *legacy = legacy_at(thread->process->exits, thread->self);
    if (!legacy->turn || legacy->turn > thread->spawn_turn)
        clock_clear(&legacy->clock);
    clock_join(&legacy->clock, thread->clock);
    free_thread(thread);
}

void threads_begin_join(struct race_thread *thread, uint64_t self)
{
    struct legacy *legacy = legacy_at(thread->process->exits, self);
    if (legacy->joiners++ == 0)
        legacy->turn = thread->turn;
}

static bool knows_all(const struct race_thread *thread)
{
    const struct process *process = thread->process;
    if (process->running > 1 || g_hash_table_size(process->spawns) > 0)
        return false;
    for (uint32_t i = 0; i < process->slots->len; i++) {
        if (!clock_knows(thread->clock, slot_at(process, i)->last_epoch))
            return false;
    }
    return true;
}

void threads_end_join(struct race_thread *thread, uint64_t self, bool joined)
{
    struct legacy *legacy = legacy_at(thread->process->exits, self);
    legacy->joiners -= legacy->joiners > 0;
    if (legacy->joiners == 0)
        legacy->turn = 0;
    if (!joined)
        return;
    thread_acquire(thread, &legacy->clock);
    /* Its exit may lie in a gap. */
    for (uint32_t i = 0; i < thread->process->slots->len; i++) {
        struct race_thread *other = slot_at(thread->process, i)->thread;
        if (other && other->in_gap && other->self == self)
            clock_join(thread->clock, other->clock);
    }
    thread->process->is_alone = knows_all(thread);
}

uint32_t threads_of_epoch(const struct process *process, uint64_t epoch)
{
    const GArray *tenants = slot_at(process, epoch_slot(epoch))->tenants;
    guint low = 0;
    for (guint high = tenants->len; high - low > 1;) {
        guint middle = low + (high - low) / 2;
        *(g_array_index(tenants, struct tenant, middle).first_epoch <= epoch ? &low : &high) = middle;
    }
    return g_array_index(tenants, struct tenant, low).thread;
}
