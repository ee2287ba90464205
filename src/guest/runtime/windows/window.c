/* window.c: follows the schedule, and puts each thread in the mode that it calls for.
 *
 * A thread is granted a number of units, and counts them by itself; then it settles with its process.
 * Translated code can stop only between blocks, so the last MARGIN units before an edge run in blocks of one
 * instruction. */
#include "guest/runtime/runtime.h"

enum {
    /* From a safe point: a chain of unchecked links, the block that ends it, one without links, and the start
     * of the next. */
    MARGIN = COUNTED_SPAN_BYTES + 3 * BLOCK_MAX_UNITS,
    /* What a thread may run unseen by the others: this much, or that part of the stage. */
    LEAST_QUANTUM = 16000,
    QUANTA_A_STAGE = 1024,
};

enum stage { STAGE_SKIP, STAGE_WARMUP, STAGE_RUN, STAGE_REST, STAGE_LINGER, STAGE_OVER };

#define ENDLESS (UINT64_C(1) << (54 - COUNT_SHIFT)) /* The safe point compares 56 bits. */
#define ONE_OPENING ((UINT64_C(1) << 32) + 1)

struct runtime_config config;

static uint64_t stage_length(enum stage stage)
{
    const struct schedule *schedule = &config.schedule;
    switch (stage) {
    case STAGE_SKIP:
        return schedule->skip;
    case STAGE_WARMUP:
        return schedule->warmup;
    case STAGE_REST:
        return schedule->rest;
    case STAGE_LINGER:
        return schedule->linger;
    default:
        return stage == STAGE_RUN && schedule->run ? schedule->run : UINT64_MAX;
    }
}

static void enter_stage(struct course *course, enum stage stage)
{
    course->stage = stage;
    course->left = stage_length(stage);
}

static void pass_finished_stages(struct course *course)
{
    while (course->left == 0) {
        if (course->stage == STAGE_REST) {
            course->window++;
            enter_stage(course, STAGE_WARMUP);
        } else {
            bool last = course->stage == STAGE_RUN && course->window + UINT64_C(1) == config.schedule.repeat;
            enter_stage(course, last ? STAGE_LINGER : course->stage + 1);
        }
    }
}

static bool is_open(const struct course *course)
{
    return !course->stopped && (!config.schedule.uses_markers || course->marker_depth > 0);
}

/* With the lock. */
static void announce_change(struct thread *thread)
{
    thread->process->course.changes++;
    for (struct thread *other = threads; other; other = other->next)
        if (other->process == thread->process && other != thread)
            thread_kick(other, ATTENTION_LOOK_UP);
}

static void restart(struct course *course)
{
    bool is_spent = config.schedule.starts_spent || (config.schedule.linger && course->stage >= STAGE_LINGER);
    *course = (struct course){.changes = 1, .stopped = course->stopped, .marker_depth = course->marker_depth};
    enter_stage(course, is_spent ? STAGE_LINGER : STAGE_SKIP);
    pass_finished_stages(course);
    course->next_window = is_open(course) && !config.schedule.uses_inside;
}

void window_start_program(struct process *process)
{
    process->course.stopped = config.schedule.uses_start;
    restart(&process->course);
}

void window_start_child(struct process *process)
{
    restart(&process->course);
}

void window_resume_process(struct process *process, const struct process *previous)
{
    process->course = previous->course;
    process->course.openings = 0;
}

void window_resume_thread(struct thread *thread, const struct thread *previous)
{
    thread->phase = previous->phase;
    thread->window = previous->window;
    thread->logs = previous->logs;
    if (thread->phase != PHASE_GAP)
        thread->process->course.openings += ONE_OPENING;
}

/* With the lock. Units that ran before the thread heard of an edge belong to the stage that is over. */
static void settle(struct thread *thread)
{
    struct course *course = &thread->process->course;
    if (thread->counting && thread->seen_changes == course->changes) {
        course->counted += thread->count;
        course->left -= thread->count < course->left ? thread->count : course->left;
        thread_slot(thread)->counted = course->counted;
    }
    thread->count = thread->grant = 0;
    if (course->left == 0) {
        pass_finished_stages(course);
        announce_change(thread);
    }
}

void window_settle(struct thread *thread)
{
    if (!thread->counting)
        return;
    space_lock(thread);
    settle(thread);
    space_unlock();
}

static uint64_t next_grant(const struct process *process)
{
    uint64_t quantum =
        process->thread_count == 1 ? ENDLESS : stage_length(process->course.stage) / QUANTA_A_STAGE;
    quantum = quantum < LEAST_QUANTUM ? LEAST_QUANTUM : quantum < ENDLESS ? quantum : ENDLESS;
    return quantum < process->course.left ? quantum : process->course.left;
}

void window_restate(struct thread *thread)
{
    if (thread->phase != PHASE_GAP && schedule_has_windows(&config.schedule))
        log_event(thread, EVENT_WINDOW, (uint64_t[]){thread->window, thread->phase}, 2);
    if (thread->logs && config.keeps_frames)
        frames_log(thread);
}

static void enter_phase(struct thread *thread, enum phase phase, uint32_t window)
{
    bool was_in_gap = thread->phase == PHASE_GAP, goes_on = !was_in_gap && window == thread->window;
    if (phase == thread->phase && (was_in_gap || goes_on))
        return;
    log_make_room(thread);
    if (was_in_gap)
        thread->process->course.openings += ONE_OPENING;
    if (phase == PHASE_GAP) {
        thread->process->course.openings--;
    } else {
        thread->window = window;
        thread_slot(thread)->has_recorded = true;
    }
    if (phase == PHASE_RUN)
        thread_slot(thread)->runs = window + 1;
    thread->phase = phase;
    thread->logs = phase != PHASE_GAP && config.logs;
    if (schedule_has_windows(&config.schedule))
        log_event(thread, EVENT_WINDOW, (uint64_t[]){thread->window, phase}, 2);
    if (thread->logs && config.keeps_frames && !goes_on) {
        log_state(thread);
        frames_log(thread);
    }
}

void window_enter_syscall(struct thread *thread)
{
    if (thread->phase != PHASE_GAP)
        thread->process->course.openings--;
}

void window_leave_syscall(struct thread *thread)
{
    if (thread->phase != PHASE_GAP)
        thread->process->course.openings += ONE_OPENING;
}

/* With the lock, which it gives up. Returns whether the last window is over. */
static bool catch_up(struct thread *thread)
{
    struct course *course = &thread->process->course;
    const struct schedule *schedule = &config.schedule;
    settle(thread);
    bool open = is_open(course) && (!schedule->uses_inside || thread->inside);
    bool over = course->stage == STAGE_OVER;
    enum phase phase = !open                           ? PHASE_GAP
                       : course->stage == STAGE_RUN    ? PHASE_RUN
                       : course->stage == STAGE_WARMUP ? PHASE_WARMUP
                                                       : PHASE_GAP;
    uint32_t window = course->window;
    if (schedule->uses_inside && !schedule->unit)
        window = open && thread->phase == PHASE_GAP ? course->next_window++ : thread->window;
    thread_slot(thread)->is_spent = course->stage >= STAGE_LINGER;
    thread->seen_changes = course->changes;
    thread->has_news = false;
    thread->counting = open && schedule->unit;
    thread->grant = thread->counting ? next_grant(thread->process) : 0;
    space_unlock();
    enter_phase(thread, phase, window);
    return over;
}

static void finish(struct thread *thread)
{
    if (!config.schedule.then_exit) {
        native_request(thread, NATIVE_ASKED);
        return;
    }
    log_publish(thread);
    halt_others(thread);
    channel_set_exit_reason(thread, EXIT_REASON_EXIT, 0);
    LINUX(SYS_exit_group, 0);
}

bool window_follow(struct thread *thread)
{
    bool is_due =
        thread->counting && (thread->count >= thread->grant / 2 || thread->count + MARGIN > thread->grant);
    if (config.selected &&
        (is_due || thread->has_news || thread->seen_changes != thread->process->course.changes)) {
        space_lock(thread);
        if (catch_up(thread)) {
            finish(thread);
            return false;
        }
    }
    if (!thread->counting)
        thread->count = 0;
    /* A fault with a parked signal kills at once, so every instruction then has to pass a safe point. */
    bool steps = (thread->counting && thread->grant < MARGIN) || (thread->faults.parked && thread->logs);
    unsigned mode = (thread->phase == PHASE_GAP ? MODE_GAP : 0) | (steps ? MODE_STEP : 0);
    if (thread->table_state && mode == thread->mode)
        return true;
    if (!table_select(thread, mode))
        native_request(thread, NATIVE_RESOURCES);
    return false;
}

/* In code that logs, the limit can only bound the number of records. */
uint64_t window_limit(const struct thread *thread)
{
    uint64_t room = thread->grant > thread->count + MARGIN ? thread->grant - thread->count - MARGIN : 0;
    if (!thread->logs)
        return (thread->counting ? COUNT_BASE + thread->count + room : ENDLESS) << COUNT_SHIFT | UINT16_MAX;
    uint64_t limit = (uint64_t)thread->cursor + room / BLOCK_MAX_UNITS * LOG_HEADER_BYTES;
    return thread->counting && limit < (uint64_t)thread->limit ? limit : (uint64_t)thread->limit;
}

void window_set_inside(struct thread *thread, bool inside)
{
    thread->inside = inside;
    thread->has_news = true;
}

bool window_pass_gate(struct thread *thread, unsigned gates)
{
    struct course *course = &thread->process->course;
    space_lock(thread);
    settle(thread);
    bool was_open = is_open(course);
    if (gates & (course->stopped ? TRIGGER_START : TRIGGER_STOP))
        course->stopped = !course->stopped;
    course->marker_depth += (gates & TRIGGER_BEGIN) != 0;
    course->marker_depth -= (gates & TRIGGER_END) && course->marker_depth > 0;
    bool changed = is_open(course) != was_open;
    if (changed && !was_open && !config.schedule.unit && !config.schedule.uses_inside)
        course->window = course->next_window++;
    if (changed)
        announce_change(thread);
    space_unlock();
    return changed;
}

static unsigned count_bits(uint64_t bits)
{
    unsigned count = 0;
    for (; bits; bits &= bits - 1)
        count++;
    return count;
}

/* As the recipes of plan_access.c do. */
uint64_t window_varying_units(const struct thread *thread, const struct variance *variance)
{
    uint64_t noted = thread->noted;
    if (variance->kind == VARIANCE_REPEAT)
        return (noted - thread->registers.general[REGISTER_RCX]) % (UINT64_C(1) << variance->mask_bits) *
               variance->lane_count;
    uint64_t mask = noted & UINT64_MAX >> (64 - variance->mask_bits);
    for (unsigned bits = variance->mask_bits / 2; bits >= variance->lane_count; bits /= 2)
        mask |= mask >> bits;
    mask &= UINT64_MAX >> (64 - variance->lane_count);
    if (variance->kind == VARIANCE_PACKED)
        return mask != 0;
    return count_bits(variance->kind == VARIANCE_LANES ? mask : mask & ~(mask << 1));
}
