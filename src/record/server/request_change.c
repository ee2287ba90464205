/* request_change.c: what is read from a request is untrusted, and at worst makes code be
 * translated again. */
#include "record/server/request_change.h"

#include "record/code/space/loaded_modules.h"
#include "record/code/space/space.h"
#include "record/drain/slot_signals.h"
#include "record/os/machine.h"

#include <unistd.h>

#define PATIENCE_NS (2000 * NS_A_MILLISECOND)

enum { NAP_US = 20 };

struct guest_reply serve_identify(struct served_thread *thread, const struct guest_request *request)
{
    struct stat status;
    bool known = procfs_stat_descriptor(thread->tid, request->id, &status);
    return (struct guest_reply){.kind = REPLY_DONE, .address = known ? file_key(&status) : FILE_IRREGULAR};
}

/* False if what the thread reports cannot have changed any code. */
static bool describe_change(const struct served_thread *thread, const struct guest_request *request,
                            struct code_change *change)
{
    struct code_watch *watch = thread->process->family->recorder->code_watch;
    *change = (struct code_change){FILE_UNKNOWN, request->address, request->end};
    if (request->flag == CHANGE_MEMORY)
        return true;
    if (request->flag == CHANGE_RING)
        return code_watch_note_ring(thread->process->family->code_watch, thread->tid);
    if (request->flag == CHANGE_MEMORY_AT_POSITION) {
        long position = procfs_descriptor_position(thread->tid, request->id);
        change->start = position < (long)request->end ? 0 : (uint64_t)position - request->end;
        change->end = position < (long)request->end ? UINT64_MAX : (uint64_t)position;
        return true;
    }
    *change = (struct code_change){.file_key = request->address};
    return code_watch_is_held(watch, change->file_key) &&
           (request->flag == CHANGE_FILE || procfs_descriptor_may_write(thread->tid, request->id));
}

static void notice_file(const struct served_thread *thread, const struct guest_request *request)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/fd/%d", thread->tid, request->id);
    g_autofree char *path = g_file_read_link(link, NULL);
    if (!path || loaded_modules_can_wait(path))
        return;
    space_set_reader(thread->process->space, thread->tid, NULL, 0);
    space_notice_file(thread->process->space, request->address);
}

struct guest_reply serve_change(struct served_thread *thread, const struct guest_request *request)
{
    struct code_change change;
    if (request->flag == CHANGE_LOADED)
        notice_file(thread, request);
    if (request->flag == CHANGE_LOADED || !describe_change(thread, request, &change))
        return (struct guest_reply){.kind = REPLY_DONE};
    return (struct guest_reply){
        .kind = REPLY_LATER,
        .address = code_watch_announce(thread->process->family->recorder->code_watch, change)};
}

/* The thread asks again until all families have applied the change. The server must not wait for that,
 * because another server may be waiting for this one. */
struct guest_reply serve_await_change(struct served_thread *thread, const struct guest_request *request)
{
    bool applied = code_watch_is_applied(thread->process->family->recorder->code_watch, request->address);
    return (struct guest_reply){.kind = applied ? REPLY_DONE : REPLY_LATER, .address = request->address};
}

struct guest_reply serve_review(struct served_thread *thread, const struct guest_request *request)
{
    struct code_space *space = thread->process->space;
    if (request->flag) {
        space_set_reader(space, thread->tid, NULL, 0);
        space_mark_lost_in_fork(space);
    }
    const struct region *stale = space_stale_region(space);
    return stale ? (struct guest_reply){.kind = REPLY_FORGET,
                                        .region_start = stale->start,
                                        .region_end = stale->end}
                 : (struct guest_reply){.kind = REPLY_DONE};
}

static bool may_run_translated(const struct served_thread *thread, enum attention attention)
{
    const struct thread_slot *slot = thread->slot;
    return thread->tid > 0 && (slot->attention & attention) && !slot->in_syscall && !slot->has_request &&
           procfs_state(thread->tid) == 'R';
}

/* A thread that has lost its processor just behind a safe point could otherwise learn of the change from the
 * writer, and still run the old code. */
void process_await_attention(const struct served_process *process, enum attention attention)
{
    uint64_t end_ns = machine_ns() + PATIENCE_NS;
    for (const GList *link = process->threads.head; link; link = link->next)
        while (may_run_translated(link->data, attention) && machine_ns() < end_ns)
            usleep(NAP_US);
}

void family_apply_change(void *context, const struct code_change *change)
{
    const struct family *family = context;
    for (const GList *each = family->processes.head; each; each = each->next) {
        const struct served_process *process = each->data;
        if (!space_mark_changed(process->space, change))
            continue;
        for (const GList *link = process->threads.head; link; link = link->next)
            slot_kick(((struct served_thread *)link->data)->slot, ATTENTION_REVIEW);
    }
    for (const GList *each = family->processes.head; each; each = each->next)
        process_await_attention(each->data, ATTENTION_REVIEW);
}
