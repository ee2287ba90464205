/* ring.h: a thread's ring of buffers, which it fills in turn and hands to the supervisor, and the limit at
 * which translated code stops. */
#ifndef FURROW_GUEST_RUNTIME_LOG_RING_H
#define FURROW_GUEST_RUNTIME_LOG_RING_H

#include "guest/runtime/log/log.h"

struct ring_state {
    uint8_t *limit;      /* The buffer is full once the cursor is beyond this. */
    uint64_t stop_limit; /* Up to here, a safe point stops only for a stamp or for attention. */
    uint32_t buffer_number, populated_bytes[BUFFER_COUNT];
};
THREAD_STATE(ring_of, ring_state, ring)

static inline uint8_t *ring_limit(const struct guest_thread *thread)
{
    return ring_of(thread)->limit;
}

static inline bool ring_buffer_is_full(const struct guest_thread *thread)
{
    return log_cursor(thread) > ring_limit(thread);
}

static inline uint32_t ring_buffer_number(const struct guest_thread *thread)
{
    return ring_of(thread)->buffer_number;
}

/* Waits for the next buffer, and starts it with all that a reader needs: the state, the window and the call
 * stack. */
void ring_open_buffer(struct guest_thread *thread);
void ring_submit_buffer(struct guest_thread *thread);

/* For the call stack and a few events. Not at a hook in code that logs, whose block goes on in this buffer.
 */
static inline void ring_make_room(struct guest_thread *thread)
{
    if (!ring_buffer_is_full(thread))
        return;
    ring_submit_buffer(thread);
    ring_open_buffer(thread);
}

/* Makes safe points stop beyond `stop_limit`, or sooner if a stamp is due or something needs attention. */
void ring_arm(struct guest_thread *thread, uint64_t stop_limit);
void ring_rearm(struct guest_thread *thread); /* With the same one, after a stamp. */
/* At a safe point, from which translated code goes on: if all that is due is a stamp, puts one before the
 * unfinished record at *cursor, and moves that on. */
bool ring_stamp_if_due(struct guest_thread *thread, uint64_t *cursor);

/* In between, the supervisor may take the buffer. The second returns false if it has. */
void ring_enter_syscall(struct guest_thread *thread);
bool ring_leave_syscall(struct guest_thread *thread);

#endif
