#include "scan/shared_bytes.h"
#include "select/selection_private.h"

struct selection *selection_narrow(struct selection *whole, const struct narrowing *narrowing)
{
    if (whole->shared && !whole->shared_bytes)
        whole->shared_bytes = shared_bytes_find(whole);
    struct selection *part = g_memdup2(whole, sizeof *whole);
    part->whole = whole;
    part->narrowing = *narrowing;
    part->threads = g_array_new(false, false, sizeof(uint32_t));
    part->verdicts = g_byte_array_new();
    part->failure = NULL;
    part->rows = NULL;
    part->kinds &= narrowing->kinds;
    part->from = MAX(whole->from, (uint64_t)MAX(narrowing->instr.low, 0));
    part->end = MIN(whole->end, narrowing->instr.high < 0 ? 0 : (uint64_t)narrowing->instr.high + 1);
    const struct trace_info *info = trace_info(whole->trace);
    for (uint32_t thread = 0; thread < info->thread_count; thread++) {
        const struct thread_start *start = &info->threads[thread].start;
        selection_judge(part, part->from < part->end && selection_has_thread(whole, thread) &&
                                  bounds_hold(narrowing->tid, start->tid) &&
                                  bounds_hold(narrowing->image, start->image) &&
                                  bounds_hold(narrowing->pid, info->images[start->image].start.pid));
    }
    return part;
}

void selection_pass_on_failure(struct selection *part)
{
    struct selection *whole = part->whole;
    bool saw_all = part->was_read && part->from == whole->from && part->end >= MIN(whole->end, INT64_MAX) &&
                   part->threads->len == whole->threads->len && part->narrowing.time_ns.low <= 0 &&
                   part->narrowing.time_ns.high == INT64_MAX;
    if (saw_all && !whole->failure)
        whole->failure = g_steal_pointer(&part->failure);
}

bool selection_is_shared(const struct selection *selection)
{
    return selection->shared;
}

struct selection *selection_widen(const struct selection *selection)
{
    const struct trace_info *info = trace_info(selection->trace);
    g_autofree bool *wanted = g_new0(bool, info->image_count);
    for (uint32_t thread = 0; thread < info->thread_count; thread++)
        wanted[info->threads[thread].start.image] |= selection_has_thread(selection, thread);
    for (size_t i = info->image_count; i-- > 0;) {
        const struct image_start *start = &info->images[i].start;
        if (wanted[i] && start->origin == ORIGIN_FORK && start->parent != NO_IMAGE)
            wanted[start->parent] = true;
    }
    struct selection *wide = selection_of_everything(selection->trace);
    for (uint32_t thread = 0; thread < info->thread_count; thread++)
        selection_judge(wide, wanted[info->threads[thread].start.image]);
    return wide;
}
