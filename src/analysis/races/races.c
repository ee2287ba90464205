/* races.c: hands each batch of the scan to the part that it concerns. */
#include "analysis/races/detector.h"

#include "arch/arch.h"
#include "scan/memory/views.h"
#include "scan/skipping.h"
#include "trace/read/live.h"

static void take_event(struct race_thread *thread, const struct batch *batch)
{
    const struct event *event = batch->event;
    if (event->ticks) {
        thread->stamp_turn = thread->turn;
        thread->stamps++;
        variables_settle(thread);
    }
    switch (event->type) {
    case EVENT_STATE:
        threads_set_self(thread, event->state.thread_pointer);
        thread_split_epoch(thread);
        break;
    case EVENT_SYSCALL:
        calls_begin_system(thread, &event->syscall);
        break;
    case EVENT_SYSCALL_RESULT:
        calls_end_system(thread, event->syscall_result.value);
        break;
    case EVENT_SIGNAL:
        thread_acquire(thread, &thread->process->channels->clock);
        break;
    case EVENT_WINDOW:
        thread_set_gap(thread, event->window.phase == PHASE_GAP);
        break;
    case EVENT_SPAWN:
        threads_spawn(thread, event->spawn.serial, event->spawn.flags);
        break;
    case EVENT_ALLOCATE:
        shadow_forget(&thread->process->shadow, event->allocation.address, event->allocation.size, NULL,
                      NULL);
        break;
    case EVENT_RELEASE:
        accesses_release(thread, batch);
        break;
    case EVENT_SYNC:
        calls_begin(thread, &event->sync);
        break;
    case EVENT_SYNC_RETURN:
        calls_end(thread, &event->sync_return);
        /* What the call acquired, it had acquired by now. */
        thread->stamps++;
        variables_settle(thread);
        break;
    default:
        break;
    }
    if (event->ticks)
        thread->stamp_epoch = thread->epoch;
}

static uint64_t pc_of(const struct run *run, unsigned index)
{
    return run->block->pc + (uint64_t)(int64_t)run->block->instructions[run->first + index].pc_offset;
}

static void enter_code(struct race_thread *thread, const struct batch *batch, uint32_t depth)
{
    if (G_UNLIKELY(thread->callbacks->len || thread->new_task.body))
        openmp_unwind(thread, depth);
    if (G_UNLIKELY(thread->awaited))
        calls_enter_code(thread, pc_of(batch->flow.runs, 0));
    if (thread->transfer == TRANSFER_INDIRECT_CALL && batch->stack &&
        sites_caller_owner(thread->process->races, batch->stack) == OWNER_OPENMP &&
        sites_pc_owner(thread->process, pc_of(batch->flow.runs, 0)) == OWNER_PROGRAM)
        openmp_call_back(thread, pc_of(batch->flow.runs, 0), depth);
}

/* A call that began before the thread was recorded has no events, and may have acquired anything. OpenMP's
 * poll, so that they may even seem to return before what they waited for. */
static void leave_unseen_call(struct race_thread *thread, uint64_t pc, uint32_t depth)
{
    enum owner owner = sites_pc_owner(thread->process, pc);
    thread->unseen_depth = depth - (depth > 0);
    if (owner != OWNER_PROGRAM)
        thread_acquire_all(thread, true);
    if (owner == OWNER_OPENMP && !thread->unsure_epoch) {
        thread_tick(thread);
        thread->unsure_epoch = thread->epoch;
    }
}

static void take_instructions(struct race_thread *thread, const struct batch *batch)
{
    uint32_t depth = batch->stack ? batch->stack->depth : 0;
    if (G_UNLIKELY(thread->stamps != thread->settled_stamps))
        variables_settle(thread);
    if (batch->flow.run_count)
        enter_code(thread, batch, depth);
    if (G_UNLIKELY(thread->new_task.return_slot))
        openmp_watch_task(thread, batch);
    accesses_check(thread, batch);
    if (!batch->flow.run_count)
        return;
    const struct run *last = &batch->flow.runs[batch->flow.run_count - 1];
    thread->transfer = last->block->instructions[last->first + last->count - 1].transfer;
    trail_extend(&thread->trail, batch, thread->transfer);
    thread->return_slot = batch->accesses.count ? batch->accesses.address[batch->accesses.count - 1] : 0;
    if (G_UNLIKELY(depth <= thread->unseen_depth) && thread->transfer == TRANSFER_RETURN)
        leave_unseen_call(thread, pc_of(last, last->count - 1U), depth);
}

/* Without a spawn in the trace, another thread can turn up at any time. The scan must see for itself that
 * --function has run. */
static bool may_hurry(const struct race_thread *thread)
{
    const struct races *races = thread->process->races;
    const struct trace_info *info = trace_info(races->trace);
    return thread->process->is_alone && !races->settings.criteria->functions && !thread->process->has_gaps &&
           info->images[thread->process->image].start.origin != ORIGIN_ATTACH;
}

static bool take_batch(struct races *races, const struct batch *batch)
{
    races->batch = batch;
    races->turn++;
    struct race_thread *thread =
        batch->thread < races->threads->len ? races->threads->pdata[batch->thread] : NULL;
    if (G_UNLIKELY(!thread)) {
        /* A vfork child runs while its parent waits. A thread's last events follow its exit. */
        if (batch->space != batch->image || (batch->type == BATCH_EVENT && batch->event->type == EVENT_TIME))
            return true;
        thread = threads_start(races, batch);
        if (!thread)
            return false;
    }
    thread->previous_turn = thread->turn;
    thread->turn = races->turn;
    if (G_UNLIKELY(batch->after_gap))
        thread->has_missed |= batch->instr > 0 || trace_info(races->trace)->recording.has_windows;
    if (batch->type == BATCH_EVENT) {
        take_event(thread, batch);
        if (arch_event_ends_thread(trace_info(races->trace)->arch, batch->event))
            threads_exit(thread);
        else
            scan_skip_plain_instructions(races->scan, may_hurry(thread));
        return true;
    }
    if (G_UNLIKELY(thread->has_missed))
        thread_resume(thread, batch);
    take_instructions(thread, batch);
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

struct races *races_find(struct selection *selection, const struct race_settings *settings, GError **error)
{
    const struct criteria *criteria = settings->criteria;
    struct trace *trace = selection_trace(selection);
    struct races *races = g_new(struct races, 1);
    *races = (struct races){
        .trace = trace,
        .scan = scan_new(
            selection,
            (struct scan_request){.accesses = true, .events = true, .stacks = true, .objects = true}),
        .settings = *settings,
        .library = library_new(trace),
        .places = places_new(trace),
        .is_cut = criteria->from || criteria->count || criteria->tids || was_cut(trace_info(trace)),
        .has_data_filters = criteria->watches || criteria->kinds || criteria->shared,
        .processes = g_ptr_array_new(),
        .threads = g_ptr_array_new(),
        .open_images = g_array_new(false, false, sizeof(uint32_t)),
        .block_atomics = g_array_new(false, true, sizeof(uint8_t)),
        .findings = g_ptr_array_new_with_free_func(g_free),
        .memory = g_ptr_array_new_with_free_func(g_free),
    };
    sites_start(races);
    bool has_room = true;
    /* Only reading can tell that a filter matches nothing. */
    if (may_have_threads(trace) || criteria->watches || criteria->functions) {
        for (const struct batch *batch; has_room && (batch = scan_next(races->scan));)
            has_room = take_batch(races, batch);
    }
    threads_finish(races);
    if (has_room) {
        report_build(races);
        races->report.has_shared_memory = views_link_processes(selection);
        return races;
    }
    error_set(error, ERROR_NO_DETAIL,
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
    sites_finish(races);
    scan_free(races->scan);
    library_free(races->library);
    places_free(races->places);
    g_ptr_array_unref(races->processes);
    g_ptr_array_unref(races->threads);
    g_array_unref(races->open_images);
    g_array_unref(races->block_atomics);
    g_ptr_array_unref(races->findings);
    g_ptr_array_unref(races->memory);
    g_free(races);
}
