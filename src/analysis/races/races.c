/* races.c: hands each batch of the scan to the part that it concerns. */
#include "analysis/races/races.h"

#include "analysis/races/detector/frees.h"
#include "analysis/races/processes.h"
#include "analysis/races/report.h"

#include "arch/arch.h"
#include "model/sync_calls.h"
#include "scan/inferred_views.h"
#include "scan/skipping.h"
#include "trace/read/live.h"

struct races {
    struct race_context context;
    struct library *library;
    struct places *places;
    struct triage triage;
    struct detector_processes processes;
    bool has_function_filter;
    GPtrArray *memory; /* Of the report. */
    struct race_report report;
};

static void take_spawn(struct races *races, struct detector_thread *self, const struct batch *batch)
{
    uint64_t flags = batch->event->spawn.flags;
    if (!(flags & SPAWN_SHARES_MEMORY) || !(flags & SPAWN_THREAD))
        return;
    bool by_library = self->thread.in_gap || self->has_missed || !batch->stack ||
                      access_points_caller(races->context.points, batch->stack) == OWNER_LIBC;
    races->report.unknown_threads |=
        !by_library && library_scheduler(races->library, batch->stack->call) != SCHEDULER_GO;
    race_thread_spawn(&self->thread, batch->event->spawn.serial, by_library);
}

static void begin_call(struct races *races, struct detector_thread *self, const struct batch *batch)
{
    access_points_set_modelled(races->context.points, batch->stack);
    if (!openmp_begin_call(self->openmp, &batch->event->sync))
        calls_begin(&self->calls, &batch->event->sync);
}

static void end_call(struct detector_thread *self, const struct sync_return_event *event)
{
    if (!openmp_end_call(self->openmp, event))
        calls_end(&self->calls, event);
    sync_stamp(&self->sync); /* What the call acquired, it had acquired by now. */
}

static void take_event(struct races *races, struct detector_thread *self, const struct batch *batch)
{
    const struct event *event = batch->event;
    struct race_thread *thread = &self->thread;
    if (event->ticks) {
        self->sync.stamp_turn = thread->turn;
        sync_stamp(&self->sync);
    }
    switch (event->type) {
    case EVENT_STATE:
        processes_set_thread_pointer(self, event->state.thread_pointer);
        race_thread_split_epoch(thread);
        break;
    case EVENT_SIGNAL:
        results_give_up(&self->checker.results);
        kernel_take_event(&self->system_call, event);
        break;
    case EVENT_WINDOW:
        if (event->window.phase == PHASE_GAP && !races->context.trust_gaps)
            sync_release_unseen(&self->sync);
        race_thread_set_gap(thread, event->window.phase == PHASE_GAP);
        break;
    case EVENT_STACK_MOVE:
        goroutines_move_stack(&self->goroutine, &event->stack_move);
        break;
    case EVENT_SPAWN:
        take_spawn(races, self, batch);
        break;
    case EVENT_ALLOCATE:
        frees_take_allocation(&self->checker, &event->allocation);
        openmp_allocate(self->openmp, event->allocation.address);
        break;
    case EVENT_RELEASE:
        frees_take_release(&self->checker, batch);
        break;
    case EVENT_SYNC:
        begin_call(races, self, batch);
        break;
    case EVENT_SYNC_RETURN:
        end_call(self, &event->sync_return);
        break;
    default:
        kernel_take_event(&self->system_call, event);
    }
    if (event->ticks)
        self->sync.stamp_epoch = thread->epoch;
}

static uint64_t pc_of(const struct run *run, unsigned index)
{
    return run->block->pc + (uint64_t)(int64_t)run->block->instructions[run->first + index].pc_offset;
}

/* A call that began before the thread was recorded has no events, and may have acquired anything. OpenMP's
 * calls poll, so they may even seem to return before what they waited for. */
static void leave_unseen_call(struct detector_thread *self, uint64_t pc, uint32_t depth)
{
    enum owner owner = point_cache_owner(&self->process->points, pc);
    self->unseen_depth = depth - (depth > 0);
    if (owner != OWNER_PROGRAM)
        race_thread_acquire_all(&self->thread, true);
    if (owner == OWNER_OPENMP)
        sync_doubt(&self->sync);
}

/* The thread's instructions go on, at this depth of the stack, after some that were not seen. */
static void resume(struct detector_thread *self, uint32_t depth)
{
    openmp_forget_frames(self->openmp);
    results_give_up(&self->checker.results);
    self->has_missed = false;
    self->transfer = TRANSFER_NONE;
    if (race_thread_resume(&self->thread))
        self->unseen_depth = depth;
}

static void take_instructions(struct races *races, struct detector_thread *self, const struct batch *batch)
{
    uint32_t depth = batch->stack ? batch->stack->depth : 0;
    if (G_UNLIKELY(self->has_missed))
        resume(self, depth);
    if (G_UNLIKELY(self->sync.stamps != self->sync.settled_stamps))
        sync_settle(&self->sync);
    if (G_UNLIKELY(self->calls.awaited) && batch->flow.run_count)
        calls_enter_code(&self->calls, &self->process->points, pc_of(batch->flow.runs, 0));
    openmp_take_instructions(self->openmp, batch, self->transfer, self->return_slot);
    if (batch->flow.run_count && library_is_go(races->library, batch->flow.runs->block->module)) {
        bool was_called = self->transfer == TRANSFER_CALL || self->transfer == TRANSFER_INDIRECT_CALL;
        goroutines_take_instructions(&self->goroutine, batch, was_called ? self->return_slot : 0);
    }
    accesses_check(&self->checker, batch);
    if (!batch->flow.run_count)
        return;
    const struct run *last = &batch->flow.runs[batch->flow.run_count - 1];
    self->transfer = batch_last_transfer(batch);
    self->system_call.buffers.pc = self->transfer == TRANSFER_SYSCALL ? pc_of(last, last->count - 1U) : 0;
    run_history_extend(&self->checker.history, batch, self->transfer);
    self->return_slot = batch->accesses.count ? batch->accesses.address[batch->accesses.count - 1] : 0;
    if (G_UNLIKELY(depth <= self->unseen_depth) && self->transfer == TRANSFER_RETURN)
        leave_unseen_call(self, pc_of(last, last->count - 1U), depth);
}

/* Whether the scan may leave out the process's plain instructions, which cannot race while it has one thread.
 * Where the trace may lack a spawn, another thread can turn up at any time. The scan must also see for itself
 * that --function has run. */
static bool may_skip(const struct races *races, const struct detector_process *process)
{
    const struct trace_info *info = trace_info(races->context.trace);
    return process->threads.is_alone && !races->has_function_filter && !process->threads.has_gaps &&
           info->images[process->image].start.origin != ORIGIN_ATTACH;
}

/* False if the batch's thread finds no slot. */
static bool take_batch(struct races *races, const struct batch *batch)
{
    races->context.batch = batch;
    races->context.turn++;
    struct detector_thread *self = processes_thread(&races->processes, batch->thread);
    if (G_UNLIKELY(!self)) {
        /* A vfork child runs while its parent waits. A thread's last events follow its exit. */
        if (batch->space != batch->image || (batch->type == BATCH_EVENT && batch->event->type == EVENT_TIME))
            return true;
        self = processes_start_thread(&races->processes, batch);
        if (!self)
            return false;
    }
    self->thread.previous_turn = self->thread.turn;
    self->thread.turn = races->context.turn;
    if (G_UNLIKELY(batch->after_break))
        self->has_missed |= batch->instr > 0 || trace_info(races->context.trace)->recording.has_windows;
    if (batch->type == BATCH_EVENT) {
        take_event(races, self, batch);
        if (arch_event_ends_thread(trace_info(races->context.trace)->arch, batch->event))
            processes_exit_thread(&races->processes, self);
        else
            scan_skip_plain_instructions(races->context.scan, may_skip(races, self->process));
        return true;
    }
    take_instructions(races, self, batch);
    return true;
}

static bool may_have_threads(struct trace *trace)
{
    const struct trace_info *info = trace_info(trace);
    bool found = trace_is_live(trace);
    for (size_t i = 0; i < info->image_count; i++)
        found |= info->images[i].thread_count > 1;
    return found;
}

static bool was_cut(const struct trace_info *info)
{
    bool found = false;
    for (size_t i = 0; i < info->note_count; i++)
        found |= info->notes[i].kind == NOTE_CUT;
    return found;
}

static struct races *races_new(struct selection *selection, const struct race_settings *settings)
{
    const struct criteria *criteria = settings->criteria;
    struct trace *trace = selection_trace(selection);
    struct scan *scan = scan_new(
        selection, (struct scan_request){.accesses = true, .events = true, .stacks = true, .objects = true});
    scan_skip_recursion(scan);
    struct library *library = library_new(trace);
    struct places *places = places_new(trace);
    struct access_points *points = access_points_new(trace, scan, library);
    struct races *races = g_new(struct races, 1);
    *races = (struct races){
        .context = {trace, scan, points, &races->triage,
                    .is_cut =
                        criteria->from || criteria->count || criteria->tids || was_cut(trace_info(trace)),
                    .has_data_filters = criteria->watches || criteria->kinds || criteria->shared,
                    .trust_gaps = settings->trust_gaps},
        .processes = processes_none(&races->context),
        .library = library,
        .places = places,
        .triage = {trace, library, places, points, .suppressions = settings->suppressions},
        .has_function_filter = criteria_filter_code(criteria),
        .memory = g_ptr_array_new_with_free_func(g_free),
    };
    return races;
}

struct races *races_find(struct selection *selection, const struct race_settings *settings, GError **error)
{
    const struct criteria *criteria = settings->criteria;
    struct trace *trace = selection_trace(selection);
    if (trace_info(trace)->is_anonymous) {
        error_set(error, ERROR_NO_DETAIL,
                  "the trace is anonymous, and without names the synchronisation in libraries cannot be told "
                  "from races; use the trace that it was packed from");
        return NULL;
    }
    struct races *races = races_new(selection, settings);
    bool has_room = true;
    /* Only reading can tell that a filter matches nothing. */
    if (may_have_threads(trace) || criteria->watches || criteria_filter_code(criteria)) {
        for (const struct batch *batch; has_room && (batch = scan_next(races->context.scan));)
            has_room = take_batch(races, batch);
    }
    processes_end_all(&races->processes);
    if (has_room) {
        struct race_namer namer = {trace,         races->library,
                                   races->places, races->context.points,
                                   races->memory, scan_objects(races->context.scan)};
        report_build(&namer, races->processes.findings, &races->report);
        races->report.threads = races->processes.thread_count;
        races->report.has_gaps = races->processes.has_gaps;
        races->report.has_shared_memory = views_link_processes(selection);
        return races;
    }
    error_set(error, ERROR_LIMIT,
              "a process has more than %d threads at once, which is the limit for finding races", MAX_SLOTS);
    races_free(races);
    return NULL;
}

const struct race_report *races_report(const struct races *races)
{
    return &races->report;
}

void races_free(struct races *races)
{
    if (!races)
        return;
    processes_clear(&races->processes);
    triage_clear(&races->triage);
    access_points_free(races->context.points);
    scan_free(races->context.scan);
    library_free(races->library);
    places_free(races->places);
    g_ptr_array_unref(races->memory);
    g_free(races);
}
