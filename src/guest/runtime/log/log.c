/* log.c: the runtime's side of the ring of buffers, and the records that translated code does not write. */
#include "guest/runtime/runtime.h"

static uint8_t *put(uint8_t *at, uint64_t number, size_t size)
{
    __builtin_memcpy(at, &number, sizeof number);
    return at + size;
}

static uint64_t read_ticks(void)
{
    uint32_t low, high;
    __asm__ volatile("lfence; rdtsc" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
}

static void put_event(struct thread *thread, enum event_type type, uint64_t ticks, const uint64_t *values,
                      unsigned count)
{
    uint8_t *at =
        put(put(thread->cursor, log_event_header(type, count + 1), LOG_HEADER_BYTES), ticks, LOG_VALUE_BYTES);
    for (unsigned i = 0; i < count; i++)
        at = put(at, values[i], LOG_VALUE_BYTES);
    thread->cursor = at;
}

static void put_preemption(struct thread *thread, uint64_t ticks)
{
    put_event(thread, EVENT_TIME, ticks, (uint64_t[]){[TIME_AFTER_PREEMPTION] = true}, 1);
}

void log_event(struct thread *thread, enum event_type type, const uint64_t *values, unsigned count)
{
    uint64_t ticks = read_ticks();
    if (interval_end(thread, ticks) == PACE_PREEMPTED)
        put_preemption(thread, ticks);
    put_event(thread, type, ticks, values, count);
    interval_begin(thread, ticks, NULL);
}

void log_stamp(struct thread *thread)
{
    if (!thread->logs)
        return;
    uint64_t ticks = read_ticks();
    uint8_t *event = thread->cursor;
    enum pace pace = interval_end(thread, ticks);
    if (pace == PACE_PREEMPTED)
        put_preemption(thread, ticks);
    else
        put_event(thread, pace == PACE_SLOW ? EVENT_TIME : EVENT_VOID, ticks, NULL, 0);
    interval_begin(thread, ticks, pace == PACE_QUICK ? event : NULL);
}

void log_undated(struct thread *thread, enum event_type type, const uint64_t *values, unsigned count)
{
    put_event(thread, type, 0, values, count);
}

void log_withdraw(struct thread *thread, uint8_t *start, const uint8_t *end)
{
    if (end == thread->cursor) {
        thread->cursor = start;
        log_publish(thread);
        return;
    }
    for (uint8_t *at = start; at < end; at += LOG_HEADER_BYTES + at[0] * LOG_VALUE_BYTES)
        at[1] = EVENT_VOID;
}

void log_state(struct thread *thread)
{
    uint64_t values[] = {thread->registers.general[REGISTER_RSP], thread->fs_base, thread->gs_base};
    log_event(thread, EVENT_STATE, values, 3);
}

void log_frame_end(struct thread *thread)
{
    uint64_t values[] = {thread->registers.general[REGISTER_RSP], thread->fs_base,
                         thread->gs_base, [STATE_ENDS_FRAME] = true};
    log_make_room(thread);
    log_event(thread, EVENT_STATE, values, STATE_ENDS_FRAME + 1);
}

static void finish_record(struct thread *thread, uint32_t header, unsigned logged_values)
{
    __builtin_memcpy(thread->cursor, &header, sizeof header);
    thread->cursor += LOG_HEADER_BYTES + logged_values * LOG_VALUE_BYTES;
}

void log_exit(struct thread *thread, const struct block_map *map, const struct restore_point *point,
              unsigned exit)
{
    if (thread->logs)
        finish_record(thread, log_block_header(map->log_id, exit, point->value_count), point->value_count);
}

void log_cut(struct thread *thread, const struct block_map *map, const struct restore_point *point)
{
    if (point->instruction == 0 || !thread->logs)
        return;
    finish_record(thread, log_block_header(map->log_id, LOG_EXIT_CUT, point->value_count + 1U),
                  point->value_count);
    thread->cursor = put(thread->cursor, point->instruction, LOG_VALUE_BYTES);
}

void log_publish(struct thread *thread)
{
    atomic_store_explicit(&thread_slot(thread)->published, (uint64_t)thread->cursor, memory_order_release);
}

static struct buffer_state *current_buffer(struct thread *thread)
{
    return &thread_slot(thread)->buffers[thread->buffer_number % BUFFER_COUNT];
}

static void set_limit(struct thread *thread)
{
    struct thread_slot *slot = thread_slot(thread);
    uint64_t stamp_limit = interval_limit(thread);
    uint64_t limit = stamp_limit < thread->stop_limit ? stamp_limit : thread->stop_limit;
    if (atomic_load_explicit(&slot->limit, memory_order_relaxed) != limit)
        slot->limit = limit;
    if (slot->attention || thread->pending_count)
        slot->limit = 0;
}

void log_arm(struct thread *thread)
{
    thread->stop_limit = window_limit(thread);
    set_limit(thread);
}

bool log_stamp_if_due(struct thread *thread, uint64_t *cursor)
{
    if (*cursor <= interval_limit(thread) || *cursor > thread->stop_limit || !thread_slot(thread)->limit)
        return false;
    uint8_t unfinished[LOG_HEADER_BYTES + BLOCK_MAX_VALUES * LOG_VALUE_BYTES];
    thread->cursor = (uint8_t *)*cursor;
    __builtin_memcpy(unfinished, thread->cursor, sizeof unfinished);
    log_stamp(thread);
    __builtin_memcpy(thread->cursor, unfinished, sizeof unfinished);
    *cursor = (uint64_t)thread->cursor;
    set_limit(thread);
    return true;
}

/* A fault for each page costs several times as much. A thread that has filled a buffer will fill the next. */
static void populate(struct thread *thread, uint32_t capacity_bytes)
{
    uint32_t *populated_bytes = &thread->populated_bytes[thread->buffer_number % BUFFER_COUNT];
    if (capacity_bytes > *populated_bytes) {
        LINUX(SYS_madvise, thread->buffer + *populated_bytes, capacity_bytes - *populated_bytes,
              MADV_POPULATE_WRITE);
        *populated_bytes = capacity_bytes;
    }
}

void log_open(struct thread *thread)
{
    struct buffer_state *state = current_buffer(thread);
    uint8_t *ring = (uint8_t *)thread_slot(thread) + PAGE_BYTES;
    channel_wait(thread, &state->free_for, thread->buffer_number - BUFFER_COUNT);
    thread_slot(thread)->ring_address = (uint64_t)ring;
    bool has_filled_one = thread->cursor > thread->limit;
    thread->cursor = thread->buffer = ring + (size_t)(thread->buffer_number % BUFFER_COUNT) * BUFFER_STRIDE;
    thread->limit = thread->buffer + state->capacity_bytes;
    if (has_filled_one)
        populate(thread, state->capacity_bytes);
    log_state(thread);
    window_restate(thread);
    if (thread->limit < thread->cursor + PAGE_BYTES) /* A deep stack has filled a small buffer. */
        thread->limit = thread->cursor + PAGE_BYTES;
    log_publish(thread);
}

static void note_length(struct thread *thread)
{
    atomic_store_explicit(&current_buffer(thread)->used_bytes, (uint32_t)(thread->cursor - thread->buffer),
                          memory_order_release);
    log_publish(thread);
}

void log_submit(struct thread *thread)
{
    log_event(thread, EVENT_TIME, NULL, 0);
    note_length(thread);
    thread_slot(thread)->progress = 2 * ++thread->buffer_number;
    channel_ring(thread);
}

void log_make_room(struct thread *thread)
{
    if (thread->cursor <= thread->limit)
        return;
    log_submit(thread);
    log_open(thread);
}

void log_enter_syscall(struct thread *thread)
{
    struct thread_slot *slot = thread_slot(thread);
    note_length(thread);
    atomic_store_explicit(&slot->in_syscall, true, memory_order_release);
    atomic_store_explicit(&slot->progress, 2 * thread->buffer_number + 1, memory_order_release);
}

bool log_leave_syscall(struct thread *thread)
{
    struct thread_slot *slot = thread_slot(thread);
    uint32_t inside = 2 * thread->buffer_number + 1;
    atomic_store_explicit(&slot->in_syscall, false, memory_order_release);
    if (atomic_compare_exchange_strong(&slot->progress, &inside, 2 * thread->buffer_number))
        return true;
    thread->buffer_number++;
    log_open(thread);
    return false;
}
