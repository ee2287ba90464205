#include "guest/runtime/runtime.h"

#include <sys/resource.h>

/* A preemption is placed to within one interval. That matters most where threads share cache lines. The
 * figures keep both the stops and the questions to the kernel near a hundredth of the time. */
static const struct spacing {
    uint32_t log_bytes, slow_ticks;
} alone = {256 << 10, 1 << 19}, among_others = {32 << 10, 1 << 15};

enum { TIME_SLICE_TICKS = 1 << 21 };

static const struct spacing *spacing_of(const struct thread *thread)
{
    return thread->ordered ? &among_others : &alone;
}

/* A seccomp filter may refuse the call. Then an interval as long as a time slice is taken to hold one. */
static bool has_switched(struct interval *interval, uint64_t elapsed_ticks)
{
    struct rusage usage = {0};
    if (LINUX(SYS_getrusage, RUSAGE_THREAD, &usage) != 0)
        return elapsed_ticks > TIME_SLICE_TICKS;
    uint64_t before = interval->switches;
    interval->switches = (uint64_t)(usage.ru_nvcsw + usage.ru_nivcsw);
    return interval->switches != before;
}

enum pace interval_end(struct thread *thread, uint64_t ticks)
{
    struct interval *interval = &thread->interval;
    uint64_t elapsed_ticks = ticks - interval->start_ticks;
    if (elapsed_ticks <= spacing_of(thread)->slow_ticks || !(interval->logs || thread->logs))
        return PACE_QUICK;
    bool switched = has_switched(interval, elapsed_ticks);
    if (!interval->logs || thread->cursor == thread->buffer)
        return PACE_QUICK;
    if (interval->void_stamp)
        interval->void_stamp[1] = EVENT_TIME;
    return switched && thread->cursor != interval->start ? PACE_PREEMPTED : PACE_SLOW;
}

void interval_begin(struct thread *thread, uint64_t ticks, uint8_t *void_stamp)
{
    struct interval *interval = &thread->interval;
    interval->start_ticks = ticks;
    interval->start = thread->cursor;
    interval->void_stamp = void_stamp;
    interval->logs = thread->logs;
}

uint64_t interval_limit(const struct thread *thread)
{
    return thread->logs ? (uint64_t)thread->interval.start + spacing_of(thread)->log_bytes : UINT64_MAX;
}
