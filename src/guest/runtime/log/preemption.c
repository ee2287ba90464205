#include "guest/runtime/log/preemption.h"
#include "guest/runtime/log/log.h"

#include <sys/resource.h>

/* A preemption is placed to within one interval. That matters most where threads share cache lines. The
 * figures keep both the stops and the questions to the kernel near a hundredth of the time. */
static const struct stamp_spacing {
    uint32_t log_bytes, slow_ticks;
} alone = {256 << 10, 1 << 19}, among_others = {32 << 10, 1 << 15};

enum { TIME_SLICE_TICKS = 1 << 21 };

struct stamp_interval {
    uint64_t start_ticks;
    uint64_t switches;   /* The kernel's count, when it was last asked. */
    uint8_t *start;      /* In the log, right behind the stamp. */
    uint8_t *void_stamp; /* The stamp's event, while it is void; or NULL. */
    bool logs;           /* The thread logged instructions at the start. */
};
THREAD_STATE(interval_of, stamp_interval, preemption)

static const struct stamp_spacing *spacing_of(const struct guest_thread *thread)
{
    return thread->ordered ? &among_others : &alone;
}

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

enum pace interval_end(struct guest_thread *thread, uint64_t ticks)
{
    struct stamp_interval *interval = interval_of(thread);
    uint64_t elapsed_ticks = ticks - interval->start_ticks;
    if (elapsed_ticks <= spacing_of(thread)->slow_ticks || !(interval->logs || logs_instructions(thread)))
        return PACE_QUICK;
    bool switched = has_switched(interval, elapsed_ticks);
    if (!interval->logs || log_cursor(thread) == log_start(thread))
        return PACE_QUICK;
    if (interval->void_stamp)
        interval->void_stamp[1] = EVENT_TIME;
    return switched && log_cursor(thread) != interval->start ? PACE_PREEMPTED : PACE_SLOW;
}

void interval_begin(struct guest_thread *thread, uint64_t ticks, uint8_t *void_stamp)
{
    struct stamp_interval *interval = interval_of(thread);
    interval->start_ticks = ticks;
    interval->start = log_cursor(thread);
    interval->void_stamp = void_stamp;
    interval->logs = logs_instructions(thread);
}

/* It is rounded, so that few events move it: storing a new limit takes a fence. */
uint64_t interval_limit(const struct guest_thread *thread)
{
    uint64_t limit = (uint64_t)interval_of(thread)->start + spacing_of(thread)->log_bytes;
    return logs_instructions(thread) ? limit & -(uint64_t)PAGE_BYTES : UINT64_MAX;
}
