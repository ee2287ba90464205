#include "guest/runtime/windows/hook.h"
#include "guest/runtime/code/region.h"
#include "guest/runtime/core/channel.h"
#include "guest/runtime/core/lock.h"
#include "guest/runtime/log/log.h"
#include "guest/runtime/log/ring.h"
#include "guest/runtime/signals/access.h"
#include "guest/runtime/signals/mask.h"
#include "guest/runtime/windows/awaited.h"
#include "guest/runtime/windows/heap.h"
#include "guest/runtime/windows/window.h"

enum { KNOWN_SITES = 1024, SITE_PROBES = 8 };

#define NO_SITE UINT32_MAX

/* A hash table of the markers that the thread has asked the supervisor about. */
struct marker_sites {
    struct known_site {
        uint64_t pc, name;
        uint32_t site;
    } sites[KNOWN_SITES];
};
THREAD_ARRAY(markers_of, marker_sites, marker_sites)

/* The thread comes to the same hook again in its new mode, and must not trigger its process twice. */
static bool apply_triggers(struct guest_thread *thread, const struct hook *hook)
{
    bool changed = false;
    if ((hook->detail & TRIGGER_INSIDE) && !window_is_inside(thread) && awaited_add(thread, hook)) {
        window_set_inside(thread, true);
        changed = true;
    }
    if (!(hook->detail & ~TRIGGER_INSIDE))
        return changed;
    bool again = thread->hook_progress.triggered_pc == thread->registers.pc;
    thread->hook_progress.triggered_pc = 0;
    if (!again && (window_apply_triggers(thread, hook->detail) || changed || window_is_counting(thread))) {
        thread->hook_progress.triggered_pc = thread->registers.pc;
        changed = true;
    }
    return changed;
}

static uint32_t ask_for_site(struct guest_thread *thread, const struct hook *hook)
{
    uint8_t *name = thread_slot(thread)->sample;
    signals_hold(thread);
    size_t missing = guest_copy(thread, name, (const void *)function_argument(thread, 0), CODE_SAMPLE_BYTES);
    struct guest_reply reply =
        channel_ask(thread, (struct guest_request){.kind = REQUEST_SITE,
                                                   .address = thread->registers.pc,
                                                   .flag = hook->kind,
                                                   .sample_bytes = CODE_SAMPLE_BYTES - missing});
    return reply.kind == REPLY_DONE ? reply.index : NO_SITE;
}

static uint32_t find_site(struct guest_thread *thread, const struct hook *hook)
{
    uint64_t pc = thread->registers.pc, name = function_argument(thread, 0);
    uint64_t place = (pc + (name << 8)) * TABLE_HASH_FACTOR >> TABLE_HASH_SHIFT;
    struct known_site *known = NULL;
    for (unsigned i = 0; i < SITE_PROBES && (!known || known->pc); i++) {
        known = &markers_of(thread)->sites[(place + i) % KNOWN_SITES];
        if (known->pc == pc && known->name == name)
            return known->site;
    }
    *known = (struct known_site){pc, name, ask_for_site(thread, hook)};
    return known->site;
}

static void log_marker(struct guest_thread *thread, const struct hook *hook)
{
    uint32_t site = find_site(thread, hook);
    if (site != NO_SITE)
        log_event(thread, EVENT_VALUE,
                  FIELDS(value_event, .site = site, .value = function_argument(thread, 1)));
}

static void log_watch(struct guest_thread *thread, const struct hook *hook)
{
    struct watch_event watch = {.site = ask_for_site(thread, hook),
                                .address = function_argument(thread, 1),
                                .size = function_argument(thread, 2)};
    if (watch.site != NO_SITE)
        log_event(thread, EVENT_WATCH, &watch, sizeof watch);
    heap_keep_logged(thread);
    awaited_add_owner(thread, watch.address);
}

static void log_probe(struct guest_thread *thread, const struct hook *hook)
{
    uint64_t value = thread->registers.general[hook->detail] & UINT64_MAX >> (64 - 8 * hook->bytes);
    log_event(thread, EVENT_VALUE, FIELDS(value_event, .site = hook->site, .value = value));
}

static void log_call(struct guest_thread *thread, const struct hook *hook, bool is_restated)
{
    struct call_event call = {.site = hook->site, .is_restated = is_restated};
    for (unsigned i = 0; i < EVENT_ARGUMENTS; i++)
        call.arguments[i] = function_argument(thread, i);
    log_event(thread, EVENT_CALL, &call,
              is_restated ? sizeof call : offsetof(struct call_event, is_restated));
}

static void log_sync(struct guest_thread *thread, const struct hook *hook)
{
    struct sync_event sync = {.call = hook->detail};
    for (unsigned i = 0; i < sizeof sync.arguments / sizeof *sync.arguments; i++)
        sync.arguments[i] = function_argument(thread, i);
    log_event(thread, EVENT_SYNC, &sync, sizeof sync);
}

static void enter_function(struct guest_thread *thread, const struct hook *hook)
{
    for (unsigned i = 0; hook->kind == HOOK_CAPTURE && i < EVENT_ARGUMENTS; i++)
        awaited_add_owner(thread, function_argument(thread, i));
    if (hook->kind == HOOK_CAPTURE && log_phase(thread) == PHASE_GAP) {
        log_call(thread, hook, true); /* A window may touch a range that the arguments name. */
        heap_keep_logged(thread);
        return;
    }
    if (hook->awaited && awaited_has(thread, hook))
        return;
    if (hook->kind == HOOK_CAPTURE)
        log_call(thread, hook, false);
    else if (hook->kind == HOOK_SYNC)
        log_sync(thread, hook);
    if (hook->awaited)
        awaited_add(thread, hook);
}

bool hook_run(struct guest_thread *thread, const struct hook *hook)
{
    if (hook->period > 1)
        thread_arrays(thread)->passes[hook->counter] = 0;
    if (hook->awaited)
        awaited_unwind(thread);
    switch (hook->kind) {
    case HOOK_TRIGGER:
        return !apply_triggers(thread, hook);
    case HOOK_PROBE:
        log_probe(thread, hook);
        break;
    case HOOK_WATCH:
        log_watch(thread, hook);
        break;
    case HOOK_EVENT:
    case HOOK_VALUE:
        log_marker(thread, hook);
        break;
    case HOOK_HEAP:
        heap_enter(thread, hook);
        break;
    default:
        enter_function(thread, hook);
    }
    return true;
}

/* Code at the result may have been translated without the hooks. */
static void report_resolution(struct guest_thread *thread, const struct awaited_call *call, uint64_t result)
{
    space_lock(thread);
    channel_ask(thread,
                (struct guest_request){.kind = REQUEST_RESOLVED, .index = call->site, .address = result});
    regions_forget(thread, result, result + 1, false);
    space_unlock();
}

static void leave_function(struct guest_thread *thread, const struct awaited_call *call)
{
    uint64_t result = thread->registers.general[REGISTER_RAX];
    ring_make_room(thread);
    if (call->kind == HOOK_HEAP)
        heap_leave(thread, call);
    else if (call->kind == HOOK_SYNC)
        log_event(thread, EVENT_SYNC_RETURN,
                  FIELDS(sync_return_event, .call = call->detail, .result = result,
                         .arguments = {call->arguments[0], call->arguments[1]}));
    else if (call->kind == HOOK_CAPTURE && log_phase(thread) != PHASE_GAP)
        log_event(thread, EVENT_RETURN, FIELDS(return_event, .site = call->site, .result = result));
    else if (call->kind == HOOK_RESOLVER)
        report_resolution(thread, call, result);
}

void hooks_return(struct guest_thread *thread)
{
    uint64_t slot = awaited_innermost(thread) ? awaited_innermost(thread)->slot : 0;
    for (const struct awaited_call *call; (call = awaited_innermost(thread)) && call->slot == slot;
         awaited_drop_innermost(thread))
        if (call->return_pc == thread->registers.pc)
            leave_function(thread, call);
}

void hooks_resume_thread(struct guest_thread *thread, const struct guest_thread *previous)
{
    for (unsigned i = 0; i < MAX_PASS_COUNTERS; i++)
        if (thread_arrays(previous)->passes[i]) /* Most of their pages stay untouched. */
            thread_arrays(thread)->passes[i] = thread_arrays(previous)->passes[i];
    thread->hook_progress = previous->hook_progress;
}
