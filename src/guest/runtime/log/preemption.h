/* preemption.h: learns when a thread was off its processor, so that a reader does not spread the thread's
 * instructions over that time, among those of the threads that ran in its place.
 *
 * A logging thread reads the clock at a safe point after every few kilobytes of log. The stamp goes into the
 * log as a void event, and becomes a real one only if the interval before or after it was slow. After a slow
 * interval the kernel's count of context switches tells a preemption from slow code. */
#ifndef FURROW_GUEST_RUNTIME_LOG_PREEMPTION_H
#define FURROW_GUEST_RUNTIME_LOG_PREEMPTION_H

#include "guest/runtime/log/log.h"

/* Of an interval, which is the time since the thread's latest stamp. */
enum pace { PACE_QUICK, PACE_SLOW, PACE_PREEMPTED };

struct stamp_interval {
    uint64_t start_ticks;
    uint64_t switches;   /* The kernel's count, when it was last asked. */
    uint8_t *start;      /* In the log, right behind the stamp. */
    uint8_t *void_stamp; /* The stamp's event, while it is void; or NULL. */
    bool logs;           /* The thread logged instructions at the start. */
};
THREAD_STATE(interval_of, stamp_interval, preemption)

struct stamp_spacing {
    uint32_t log_bytes, slow_ticks;
};

/* A preemption is placed to within one interval. That matters most where threads share cache lines. The
 * figures keep both the stops and the questions to the kernel near a hundredth of the time. */
static inline struct stamp_spacing spacing_of(const struct guest_thread *thread)
{
    return thread->ordered ? (struct stamp_spacing){32 << 10, 1 << 15}
                           : (struct stamp_spacing){256 << 10, 1 << 19};
}

enum pace interval_end_slow(struct guest_thread *thread, uint64_t ticks);

/* Call these before and after a stamp is written. `void_stamp` is its event if that is void, or else NULL. */
static inline enum pace interval_end(struct guest_thread *thread, uint64_t ticks)
{
    bool is_quick = ticks - interval_of(thread)->start_ticks <= spacing_of(thread).slow_ticks;
    return is_quick ? PACE_QUICK : interval_end_slow(thread, ticks);
}

static inline void interval_begin(struct guest_thread *thread, uint64_t ticks, uint8_t *void_stamp)
{
    struct stamp_interval *interval = interval_of(thread);
    interval->start_ticks = ticks;
    interval->start = log_cursor(thread);
    interval->void_stamp = void_stamp;
    interval->logs = logs_instructions(thread);
}

/* The place in the log beyond which the next stamp is due. It is rounded, so that few events move it: storing
 * a new limit takes a fence. */
static inline uint64_t interval_limit(const struct guest_thread *thread)
{
    uint64_t limit = (uint64_t)interval_of(thread)->start + spacing_of(thread).log_bytes;
    return logs_instructions(thread) ? limit & -(uint64_t)PAGE_BYTES : UINT64_MAX;
}

#endif
