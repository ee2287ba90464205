#include "guest/runtime/log/preemption.h"

#include <sys/resource.h>

enum { TIME_SLICE_TICKS = 1 << 21 };

/* A seccomp filter may refuse the call. Then an interval as long as a time slice is taken to hold one. */
static bool has_switched(struct stamp_interval *interval, uint64_t elapsed_ticks)
{
    struct rusage usage = {0};
    if (LINUX(SYS_getrusage, RUSAGE_THREAD, &usage) != 0)
        return elapsed_ticks > TIME_SLICE_TICKS;
    uint64_t before = interval->switches;
    interval->switches = (uint64_t)(usage.ru_nvcsw + usage.ru_nivcsw);
    return interval->switches != before;
}

enum pace interval_end_slow(struct guest_thread *thread, uint64_t ticks)
{
    struct stamp_interval *interval = interval_of(thread);
    uint64_t elapsed_ticks = ticks - interval->start_ticks;
    if (!interval->logs && !logs_instructions(thread))
        return PACE_QUICK;
    bool switched = has_switched(interval, elapsed_ticks);
    if (!interval->logs || log_cursor(thread) == log_start(thread))
        return PACE_QUICK;
    if (interval->void_stamp)
        interval->void_stamp[1] = EVENT_TIME;
    return switched && log_cursor(thread) != interval->start ? PACE_PREEMPTED : PACE_SLOW;
}
