/* views.c: a few ranges cover all views of the address space, and may cover more. A call that makes no view
 * and touches none of them costs no request. */
#include "guest/runtime/syscalls/views.h"
#include "guest/runtime/core/assertion.h"
#include "guest/runtime/core/channel.h"
#include "guest/runtime/core/lock.h"

#include "arch/x86_64/view_calls.h"

enum { MAX_RANGES = 256 };

static struct view_range {
    uint64_t start, end;
} ranges[MAX_RANGES];
static _Atomic unsigned range_count;

static uint64_t distance(const struct view_range *range, uint64_t start, uint64_t end)
{
    return start > range->end ? start - range->end : range->start > end ? range->start - end : 0;
}

void views_note_range(uint64_t start, uint64_t end)
{
    struct view_range *nearest = ranges;
    for (struct view_range *range = ranges; range < ranges + range_count; range++) {
        if (distance(range, start, end) < distance(nearest, start, end))
            nearest = range;
    }
    if (range_count == 0 || (range_count < MAX_RANGES && distance(nearest, start, end))) {
        ranges[range_count++] = (struct view_range){start, end};
        return;
    }
    nearest->start = start < nearest->start ? start : nearest->start;
    nearest->end = end > nearest->end ? end : nearest->end;
}

static void forget_range(uint64_t start, uint64_t end)
{
    for (unsigned i = range_count; i-- > 0;) {
        if (ranges[i].start >= start && ranges[i].end <= end)
            ranges[i] = ranges[--range_count];
    }
}

static bool may_hold_views(uint64_t start, uint64_t size)
{
    for (const struct view_range *range = ranges; range < ranges + range_count; range++) {
        if (range->start < start + size && range->end > start)
            return true;
    }
    return false;
}

/* With the lock, so that a fork by another thread comes before or after both the trace and the ranges. */
static void report(struct guest_thread *thread, const struct view_change *change)
{
    ASSERT(space_is_locked());
    bool makes_view =
        change->kind == VIEW_MAP || (change->kind == VIEW_COPY && may_hold_views(change->offset, 1));
    if (!makes_view && !may_hold_views(change->address, change->size))
        return;
    memcpy(thread_slot(thread)->sample, change, sizeof *change);
    struct guest_reply reply = channel_ask(thread, (struct guest_request){.kind = REQUEST_VIEW});
    if (makes_view && reply.kind == REPLY_DONE)
        views_note_range(change->address, reply.address);
    else if (change->kind == VIEW_UNMAP)
        forget_range(change->address, change->address + change->size);
}

static void report_call(struct guest_thread *thread, uint32_t number, long result)
{
    uint64_t arguments[6];
    for (unsigned i = 0; i < 6; i++)
        arguments[i] = syscall_argument(thread, i);
    struct view_change changes[MAX_VIEW_CHANGES];
    unsigned count = view_changes_of_call(number, arguments, (uint64_t)result, changes);
    if (count == 0 || (range_count == 0 && changes[0].kind != VIEW_MAP))
        return;
    space_lock(thread);
    for (unsigned i = 0; i < count; i++)
        report(thread, &changes[i]);
    space_unlock();
}

/* Another thread may map something else there the moment that the range is free. */
static bool frees_range(uint32_t number)
{
    return number == SYS_munmap || number == SYS_shmdt;
}

/* Atomic instructions in memory that is shared and writable need their time stamps. */
static void note_protection(struct guest_thread *thread)
{
    space_lock(thread);
    thread->ordered |= may_hold_views(syscall_argument(thread, 0), syscall_argument(thread, 1));
    space_unlock();
}

void views_before_syscall(struct guest_thread *thread, uint32_t number)
{
    if (config.tracks_memory && frees_range(number))
        report_call(thread, number, 0);
    if (range_count && (number == SYS_mprotect || number == SYS_pkey_mprotect) &&
        (syscall_argument(thread, 2) & PROT_WRITE))
        note_protection(thread);
}

void views_after_syscall(struct guest_thread *thread, uint32_t number, long result)
{
    if (config.tracks_memory && !frees_range(number))
        report_call(thread, number, result);
}
