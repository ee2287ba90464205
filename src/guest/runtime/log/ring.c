#include "guest/runtime/log/ring.h"
#include "guest/runtime/core/assertion.h"
#include "guest/runtime/core/channel.h"
#include "guest/runtime/core/memory.h"
#include "guest/runtime/log/frames.h"
#include "guest/runtime/log/preemption.h"
#include "model/block.h"

static struct buffer_state *current_buffer(struct guest_thread *thread)
{
    return &thread_slot(thread)->buffers[ring_of(thread)->buffer_number % BUFFER_COUNT];
}

void ring_rearm(struct guest_thread *thread)
{
    struct thread_slot *slot = thread_slot(thread);
    uint64_t stamp_limit = interval_limit(thread);
    uint64_t limit = stamp_limit < ring_of(thread)->stop_limit ? stamp_limit : ring_of(thread)->stop_limit;
    if (atomic_load_explicit(&slot->limit, memory_order_relaxed) != limit)
        slot->limit = limit;
    if (slot->attention || thread->pending_count)
        slot->limit = 0;
}

void ring_arm(struct guest_thread *thread, uint64_t stop_limit)
{
    ring_of(thread)->stop_limit = stop_limit;
    ring_rearm(thread);
}

bool ring_stamp_if_due(struct guest_thread *thread, uint64_t *cursor)
{
    if (*cursor <= interval_limit(thread) || *cursor > ring_of(thread)->stop_limit ||
        !thread_slot(thread)->limit)
        return false;
    uint8_t unfinished[LOG_HEADER_BYTES + BLOCK_MAX_VALUES * LOG_VALUE_BYTES];
    log_set_cursor(thread, (uint8_t *)*cursor);
    __builtin_memcpy(unfinished, log_cursor(thread), sizeof unfinished);
    log_stamp(thread);
    __builtin_memcpy(log_cursor(thread), unfinished, sizeof unfinished);
    *cursor = (uint64_t)log_cursor(thread);
    ring_rearm(thread);
    return true;
}

/* A fault for each page costs several times as much. A thread that has filled a buffer will fill the next. */
static void populate(struct guest_thread *thread, uint32_t capacity_bytes)
{
    uint32_t *populated_bytes =
        &ring_of(thread)->populated_bytes[ring_of(thread)->buffer_number % BUFFER_COUNT];
    if (capacity_bytes > *populated_bytes) {
        memory_populate(log_start(thread), *populated_bytes, capacity_bytes);
        *populated_bytes = capacity_bytes;
    }
}

static void restate(struct guest_thread *thread)
{
    log_state_event(thread);
    if (log_phase(thread) != PHASE_GAP)
        log_window_event(thread);
    if (logs_instructions(thread) && frames_are_logged())
        frames_log(thread);
}

void ring_open_buffer(struct guest_thread *thread)
{
    struct buffer_state *state = current_buffer(thread);
    uint8_t *buffers = (uint8_t *)thread_slot(thread) + PAGE_BYTES;
    channel_wait(thread, &state->free_for, ring_of(thread)->buffer_number - BUFFER_COUNT);
    thread_slot(thread)->ring_address = (uint64_t)buffers;
    bool has_filled_one = ring_buffer_is_full(thread);
    log_begin_buffer(thread,
                     buffers + (size_t)(ring_of(thread)->buffer_number % BUFFER_COUNT) * BUFFER_STRIDE);
    ring_of(thread)->limit = log_start(thread) + state->capacity_bytes;
    if (has_filled_one)
        populate(thread, state->capacity_bytes);
    restate(thread);
    ASSERT(log_cursor(thread) - log_start(thread) < BUFFER_SLACK_BYTES);
    if (ring_of(thread)->limit <
        log_cursor(thread) + PAGE_BYTES) /* A deep stack has filled a small buffer. */
        ring_of(thread)->limit = log_cursor(thread) + PAGE_BYTES;
    log_publish(thread);
}

static void note_length(struct guest_thread *thread)
{
    ptrdiff_t used_bytes = log_cursor(thread) - log_start(thread);
    ASSERT(used_bytes > 0 && used_bytes % LOG_HEADER_BYTES == 0); /* Records are whole. */
    atomic_store_explicit(&current_buffer(thread)->used_bytes, (uint32_t)used_bytes, memory_order_release);
    log_publish(thread);
}

void ring_submit_buffer(struct guest_thread *thread)
{
    log_event(thread, EVENT_TIME, NULL, 0);
    note_length(thread);
    thread_slot(thread)->progress = 2 * ++ring_of(thread)->buffer_number;
    channel_notify(thread);
}

void ring_enter_syscall(struct guest_thread *thread)
{
    struct thread_slot *slot = thread_slot(thread);
    note_length(thread);
    atomic_store_explicit(&slot->in_syscall, true, memory_order_release);
    atomic_store_explicit(&slot->progress, 2 * ring_of(thread)->buffer_number + 1, memory_order_release);
}

bool ring_leave_syscall(struct guest_thread *thread)
{
    struct thread_slot *slot = thread_slot(thread);
    uint32_t inside = 2 * ring_of(thread)->buffer_number + 1;
    atomic_store_explicit(&slot->in_syscall, false, memory_order_release);
    if (atomic_compare_exchange_strong(&slot->progress, &inside, 2 * ring_of(thread)->buffer_number))
        return true;
    ring_of(thread)->buffer_number++;
    ring_open_buffer(thread);
    return false;
}
