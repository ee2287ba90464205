#include "guest/runtime/log/log.h"
#include "guest/runtime/core/assertion.h"
#include "guest/runtime/log/preemption.h"

static uint64_t read_ticks(void)
{
    uint32_t low, high;
    __asm__ volatile("lfence; rdtsc" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
}

static void put_event(struct guest_thread *thread, enum event_type type, uint64_t ticks, const void *fields,
                      size_t size)
{
    uint8_t *at = log_open_event(thread, type, ticks, size);
    for (const uint64_t *field = fields; field < (const uint64_t *)fields + size / LOG_VALUE_BYTES; field++)
        at = log_put_value(at, *field);
}

static void put_preemption(struct guest_thread *thread, uint64_t ticks)
{
    put_event(thread, EVENT_TIME, ticks, FIELDS(time_event, .after_preemption = true));
}

static void log_at(struct guest_thread *thread, uint64_t ticks, enum event_type type, const void *fields,
                   size_t size)
{
    if (interval_end(thread, ticks) == PACE_PREEMPTED)
        put_preemption(thread, ticks);
    put_event(thread, type, ticks, fields, size);
    interval_begin(thread, ticks, NULL);
}

void log_event(struct guest_thread *thread, enum event_type type, const void *fields, size_t size)
{
    log_at(thread, read_ticks(), type, fields, size);
}

void log_early(struct guest_thread *thread, enum event_type type, const void *fields, size_t size)
{
    log_at(thread, __builtin_ia32_rdtsc(), type, fields, size);
}

void log_stamp(struct guest_thread *thread)
{
    if (!logs_instructions(thread))
        return;
    uint64_t ticks = read_ticks();
    uint8_t *event = log_of(thread)->cursor;
    enum pace pace = interval_end(thread, ticks);
    if (pace == PACE_PREEMPTED)
        put_preemption(thread, ticks);
    else
        put_event(thread, pace == PACE_SLOW ? EVENT_TIME : EVENT_VOID, ticks, NULL, 0);
    interval_begin(thread, ticks, pace == PACE_QUICK ? event : NULL);
}

void log_undated(struct guest_thread *thread, enum event_type type, const void *fields, size_t size)
{
    put_event(thread, type, 0, fields, size);
}

void log_withdraw(struct guest_thread *thread, uint8_t *start, const uint8_t *end)
{
    ASSERT(log_start(thread) <= start && start < end && end <= log_cursor(thread));
    if (end == log_of(thread)->cursor) {
        log_of(thread)->cursor = start;
        log_publish(thread);
        return;
    }
    for (uint8_t *at = start; at < end; at += LOG_HEADER_BYTES + at[0] * LOG_VALUE_BYTES)
        at[1] = EVENT_VOID;
}

static struct state_event state_of(const struct guest_thread *thread, bool ends_frame)
{
    return (struct state_event){.stack_pointer = thread->registers.general[REGISTER_RSP],
                                .thread_pointer = thread->fs_base,
                                .segment_base = thread->gs_base,
                                .ends_frame = ends_frame};
}

void log_state_event(struct guest_thread *thread)
{
    struct state_event state = state_of(thread, false);
    log_event(thread, EVENT_STATE, &state, offsetof(struct state_event, ends_frame));
}

void log_frame_end(struct guest_thread *thread)
{
    struct state_event state = state_of(thread, true);
    log_event(thread, EVENT_STATE, &state, sizeof state);
}

void log_set_phase(struct guest_thread *thread, enum phase phase, uint32_t window)
{
    struct log_state *log = log_of(thread);
    log->phase = phase;
    log->window = window;
    log->has_instructions = phase != PHASE_GAP && config.logs;
}

void log_window_event(struct guest_thread *thread)
{
    if (schedule_has_windows(&config.schedule))
        log_event(thread, EVENT_WINDOW,
                  FIELDS(window_event, .number = log_window(thread), .phase = log_phase(thread)));
}

static void finish_record(struct guest_thread *thread, uint32_t header, unsigned logged_values)
{
    __builtin_memcpy(log_of(thread)->cursor, &header, sizeof header);
    log_of(thread)->cursor += LOG_HEADER_BYTES + logged_values * LOG_VALUE_BYTES;
}

void log_exit(struct guest_thread *thread, const struct block_map *map, const struct restore_point *point,
              unsigned exit)
{
    if (logs_instructions(thread))
        finish_record(thread, log_block_header(map->log_id, exit, point->value_count), point->value_count);
}

void log_cut(struct guest_thread *thread, const struct block_map *map, const struct restore_point *point)
{
    if (point->instruction == 0 || !logs_instructions(thread))
        return;
    finish_record(thread, log_block_header(map->log_id, LOG_EXIT_CUT, point->value_count + 1U),
                  point->value_count);
    log_of(thread)->cursor = log_put_value(log_of(thread)->cursor, point->instruction);
}
