/* log.h: the records that the runtime writes into a thread's current buffer, in the format of model/log.h.
 * Nothing here checks for room: a buffer has slack for what is written between two calls of ring_make_room.
 */
#ifndef FURROW_GUEST_RUNTIME_LOG_LOG_H
#define FURROW_GUEST_RUNTIME_LOG_LOG_H

#include "guest/runtime/core/thread.h"
#include "model/log.h"

struct log_state {
    uint8_t *start, *cursor; /* Translated code that logs has the cursor in a register instead. */
    uint32_t window;
    uint8_t phase; /* enum phase */
    bool has_instructions;
};
THREAD_STATE(log_of, log_state, log)

static inline uint8_t *log_start(const struct guest_thread *thread)
{
    return log_of(thread)->start;
}

static inline uint8_t *log_cursor(const struct guest_thread *thread)
{
    return log_of(thread)->cursor;
}

static inline void log_set_cursor(struct guest_thread *thread, uint8_t *cursor)
{
    log_of(thread)->cursor = cursor;
}

static inline void log_begin_buffer(struct guest_thread *thread, uint8_t *start)
{
    log_of(thread)->start = log_of(thread)->cursor = start;
}

/* Lets the supervisor read up to the cursor. */
static inline void log_publish(struct guest_thread *thread)
{
    atomic_store_explicit(&thread_slot(thread)->published, (uint64_t)log_cursor(thread),
                          memory_order_release);
}

static inline enum phase log_phase(const struct guest_thread *thread)
{
    return log_of(thread)->phase;
}

static inline uint32_t log_window(const struct guest_thread *thread)
{
    return log_of(thread)->window;
}

/* Whether the thread's translated code writes records. */
static inline bool logs_instructions(const struct guest_thread *thread)
{
    return log_of(thread)->has_instructions;
}

void log_set_phase(struct guest_thread *thread, enum phase phase, uint32_t window); /* It logs nothing. */

static inline uint8_t *log_put_value(uint8_t *at, uint64_t value)
{
    __builtin_memcpy(at, &value, sizeof value);
    return at + sizeof value;
}

/* Returns where the caller must put the event's fields, of `size` bytes. */
static inline uint8_t *log_open_event(struct guest_thread *thread, enum event_type type, uint64_t ticks,
                                      size_t size)
{
    uint32_t header = log_event_header(type, size / LOG_VALUE_BYTES + 1);
    uint8_t *at = log_cursor(thread);
    __builtin_memcpy(at, &header, sizeof header);
    at = log_put_value(at + sizeof header, ticks);
    log_set_cursor(thread, at + size);
    return at;
}

/* The last two arguments of log_event: FIELDS(release_event, .address = address) */
#define FIELDS(tag, ...) &(struct tag){__VA_ARGS__}, sizeof(struct tag)

/* `fields` is the structure that model/event.h has for the type, or its first `size` bytes. */
void log_event(struct guest_thread *thread, enum event_type type, const void *fields, size_t size);
/* Quicker, since its time may be read before earlier loads have finished. The event must acquire nothing. */
void log_early(struct guest_thread *thread, enum event_type type, const void *fields, size_t size);
void log_undated(struct guest_thread *thread, enum event_type type, const void *fields, size_t size);
void log_stamp(struct guest_thread *thread); /* See preemption.h. */
void log_state_event(struct guest_thread *thread);
void log_frame_end(struct guest_thread *thread);    /* In a gap, where no return is logged. */
void log_window_event(struct guest_thread *thread); /* Unless the whole run is recorded. */
/* Takes back events of the current buffer. */
void log_withdraw(struct guest_thread *thread, uint8_t *start, const uint8_t *end);

/* These finish the record of a block that has stopped at the point: at an exit, or between two. */
void log_exit(struct guest_thread *thread, const struct block_map *map, const struct restore_point *point,
              unsigned exit);
void log_cut(struct guest_thread *thread, const struct block_map *map, const struct restore_point *point);

#endif
