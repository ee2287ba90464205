#include "record/server/reclaim.h"

#include "record/code/code_cache.h"
#include "record/drain/drain.h"
#include "record/drain/slot_signals.h"
#include "record/os/machine.h"
#include "record/server/process.h"

#define LOOK_NS (2 * NS_A_MILLISECOND)

/* A thread that is kicked forgets the stale regions before it runs any code again. */
static void start_grace_period(struct family *family)
{
    for (const GList *each = family->processes.head; each; each = each->next) {
        for (const GList *link = ((struct served_process *)each->data)->threads.head; link;
             link = link->next) {
            struct served_thread *thread = link->data;
            thread->grace.stage = thread->tid ? GRACE_IN_CODE : GRACE_PASSED;
            slot_kick(thread->slot, ATTENTION_REVIEW);
        }
    }
}

void reclaim_start(struct family *family)
{
    for (const GList *each = family->processes.head; each; each = each->next)
        space_drop_generated_code(((struct served_process *)each->data)->space);
    family->reclaim.stage = RECLAIM_ENDED;
    start_grace_period(family);
}

/* A thread in a system call looks at its block again only if it still has the same buffer. */
static bool has_passed(struct served_thread *thread)
{
    const struct thread_slot *slot = thread->slot;
    struct thread_grace *grace = &thread->grace;
    if (grace->stage == GRACE_IN_CODE && (!(slot->attention & ATTENTION_REVIEW) || slot->in_syscall))
        *grace = (struct thread_grace){GRACE_IN_LOG, slot->progress / 2};
    if (grace->stage == GRACE_IN_LOG && stream_flush_through(thread->stream, grace->buffer))
        grace->stage = GRACE_PASSED;
    return grace->stage == GRACE_PASSED;
}

static bool grace_period_is_over(struct family *family)
{
    bool is_over = !family->has_lost_threads;
    unsigned thread_count = 0;
    for (const GList *each = family->processes.head; each; each = each->next) {
        const struct served_process *process = each->data;
        thread_count += process->threads.length;
        for (const GList *link = process->threads.head; link; link = link->next)
            is_over &= !process->leaving_since_ns && has_passed(link->data);
    }
    return is_over && slot_table_undrained_count(&family->slots) == thread_count;
}

void reclaim_advance(struct family *family, uint64_t now_ns)
{
    struct family_reclaim *reclaim = &family->reclaim;
    if (reclaim->stage == RECLAIM_NONE || now_ns < reclaim->next_ns)
        return;
    reclaim->next_ns = now_ns + LOOK_NS;
    if (!grace_period_is_over(family))
        return;
    if (reclaim->stage == RECLAIM_ENDED) {
        code_cache_hide_ended_code(family->cache);
        reclaim->stage = RECLAIM_HIDDEN;
        start_grace_period(family);
    } else {
        code_cache_free_ended_code(family->cache);
        reclaim->stage = RECLAIM_NONE;
    }
}
