/* preemption.h: learns when a thread was off its processor, so that a reader does not spread the thread's
 * instructions over that time, among those of the threads that ran in its place.
 *
 * A logging thread reads the clock at a safe point after every few kilobytes of log. The stamp goes into the
 * log as a void event, and becomes a real one only if the interval before or after it was slow. After a slow
 * interval the kernel's count of context switches tells a preemption from slow code. */
#ifndef FURROW_GUEST_RUNTIME_LOG_PREEMPTION_H
#define FURROW_GUEST_RUNTIME_LOG_PREEMPTION_H

#include <stdbool.h>
#include <stdint.h>

struct thread;

/* The time since a thread's latest stamp. */
struct interval {
    uint64_t start_ticks;
    uint64_t switches;   /* The kernel's count, when it was last asked. */
    uint8_t *start;      /* In the log, right behind the stamp. */
    uint8_t *void_stamp; /* The stamp's event, while it is void; or NULL. */
    bool logs;           /* The thread logged instructions at the start. */
};

enum pace { PACE_QUICK, PACE_SLOW, PACE_PREEMPTED };

#pragma GCC visibility push(hidden)

/* Call these before and after a stamp is written. */
enum pace interval_end(struct thread *thread, uint64_t ticks);
void interval_begin(struct thread *thread, uint64_t ticks, uint8_t *void_stamp);

/* The place in the log beyond which the next stamp is due. */
uint64_t interval_limit(const struct thread *thread);

#pragma GCC visibility pop

#endif
