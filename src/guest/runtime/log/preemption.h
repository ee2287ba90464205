/* preemption.h: learns when a thread was off its processor, so that a reader does not spread the thread's
 * instructions over that time, among those of the threads that ran in its place.
 *
 * A logging thread reads the clock at a safe point after every few kilobytes of log. The stamp goes into the
 * log as a void event, and becomes a real one only if the interval before or after it was slow. After a slow
 * interval the kernel's count of context switches tells a preemption from slow code. */
#ifndef FURROW_GUEST_RUNTIME_LOG_PREEMPTION_H
#define FURROW_GUEST_RUNTIME_LOG_PREEMPTION_H

#include "guest/runtime/core/thread.h"

/* Of an interval, which is the time since the thread's latest stamp. */
enum pace { PACE_QUICK, PACE_SLOW, PACE_PREEMPTED };

/* Call these before and after a stamp is written. `void_stamp` is its event if that is void, or else NULL. */
enum pace interval_end(struct guest_thread *thread, uint64_t ticks);
void interval_begin(struct guest_thread *thread, uint64_t ticks, uint8_t *void_stamp);

/* The place in the log beyond which the next stamp is due. */
uint64_t interval_limit(const struct guest_thread *thread);

#endif
