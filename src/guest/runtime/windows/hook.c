/* hook.c: what a thread does at a hook, and at the returns that hooks wait for.
 *
 * Every return in translated code compares the stack pointer with that of the innermost awaited call. So a
 * call ends where its frame does, through any recursion and tail calls. */
#include "guest/runtime/runtime.h"

enum { SITE_PROBES = 8 };

static uint64_t stack_pointer(const struct thread *thread)
{
    return thread->registers.general[REGISTER_RSP];
}

uint64_t hook_argument(const struct thread *thread, unsigned number)
{
    return number == 3 ? thread->registers.general[REGISTER_RCX] : syscall_argument(thread, number);
}

static struct awaited *innermost(struct thread *thread)
{
    return thread->awaited_count ? &thread_extras(thread)->awaited[thread->awaited_count - 1] : NULL;
}

static void set_awaited_count(struct thread *thread, uint32_t count)
{
    thread->awaited_count = count;
    thread->awaited_return = count ? -(innermost(thread)->slot + sizeof(uint64_t)) : 0;
}

static void drop_innermost(struct thread *thread)
{
    if (innermost(thread)->kind == HOOK_TRIGGER)
        window_set_inside(thread, false);
    if (innermost(thread)->kind == HOOK_WATCH && thread->phase == PHASE_GAP)
        log_frame_end(thread);
    set_awaited_count(thread, thread->awaited_count - 1);
}

void hooks_unwind(struct thread *thread)
{
    while (thread->awaited_count &&
           frame_is_unwound(thread, innermost(thread)->slot, innermost(thread)->return_pc))
        drop_innermost(thread);
}

/* Not every recording hears of longjmp and exceptions, so the frame is looked at too. */
bool hooks_in_allocator(struct thread *thread)
{
    for (uint32_t i = thread->awaited_count; i-- > 0;) {
        const struct awaited *call = &thread_extras(thread)->awaited[i];
        if (call->kind == HOOK_HEAP)
            return !frame_is_gone(thread, call->slot, stack_pointer(thread)) &&
                   peek_guest(call->slot) == call->return_pc;
        if (call->kind == HOOK_TRIGGER || i + MAX_HOOKS < thread->awaited_count)
            break;
    }
    return false;
}

/* A loop may lead back to its function's first instruction. That is no new call. */
static bool is_awaited_already(struct thread *thread, const struct hook *hook)
{
    for (uint32_t i = thread->awaited_count; i-- > 0;) {
        const struct awaited *call = &thread_extras(thread)->awaited[i];
        if (call->slot != stack_pointer(thread))
            break;
        if (call->kind == hook->kind && call->site == hook->site && call->detail == hook->detail &&
            call->return_pc == peek_guest(call->slot))
            return true;
    }
    return false;
}

struct awaited *hook_await(struct thread *thread, const struct hook *hook)
{
    if (thread->awaited_count == MAX_AWAITED)
        return NULL;
    struct awaited *call = &thread_extras(thread)->awaited[thread->awaited_count];
    *call = (struct awaited){.slot = stack_pointer(thread),
                             .return_pc = peek_guest(stack_pointer(thread)),
                             .arguments = {hook_argument(thread, 0), hook_argument(thread, 1)},
                             .site = hook->site,
                             .kind = hook->kind,
                             .detail = hook->detail};
    set_awaited_count(thread, thread->awaited_count + 1);
    return call;
}

/* A range that is named on the stack ends with its frame, which may be left in a gap. */
static void await_owner(struct thread *thread, uint64_t address)
{
    if (!config.tracks_memory || !schedule_has_windows(&config.schedule) ||
        thread->awaited_count == MAX_AWAITED)
        return;
    const struct shadow_frame *owner = frames_find_owner(thread, address);
    if (!owner)
        return;
    struct awaited *calls = thread_extras(thread)->awaited;
    uint32_t place = thread->awaited_count;
    while (place && frame_is_gone(thread, calls[place - 1].slot, owner->slot))
        place--;
    for (uint32_t i = place; i && calls[i - 1].slot == owner->slot; i--)
        if (calls[i - 1].kind == HOOK_WATCH)
            return;
    for (uint32_t i = thread->awaited_count; i > place; i--)
        calls[i] = calls[i - 1];
    calls[place] = (struct awaited){.slot = owner->slot, .return_pc = owner->return_pc, .kind = HOOK_WATCH};
    set_awaited_count(thread, thread->awaited_count + 1);
}

void hooks_inherit(struct thread *child, struct thread *parent)
{
    memcpy(thread_extras(child)->awaited, thread_extras(parent)->awaited,
           parent->awaited_count * sizeof(struct awaited));
    set_awaited_count(child, parent->awaited_count);
    child->inside = parent->inside;
}

/* The thread comes to the same hook again in its new mode, and must not pass the process's gates twice. */
static bool pass_gates(struct thread *thread, const struct hook *hook)
{
    bool changed = false;
    if ((hook->detail & TRIGGER_INSIDE) && !thread->inside && hook_await(thread, hook)) {
        window_set_inside(thread, true);
        changed = true;
    }
    if (!(hook->detail & ~TRIGGER_INSIDE))
        return changed;
    bool again = thread->passed_gate_pc == thread->registers.pc;
    thread->passed_gate_pc = 0;
    if (!again && (window_pass_gate(thread, hook->detail) || changed || thread->counting)) {
        thread->passed_gate_pc = thread->registers.pc;
        changed = true;
    }
    return changed;
}

static uint32_t ask_for_site(struct thread *thread, const struct hook *hook)
{
    uint8_t *name = thread_slot(thread)->sample;
    signals_hold(thread);
    size_t missing = copy_guest(name, (const void *)hook_argument(thread, 0), CODE_SAMPLE_BYTES);
    struct guest_reply reply =
        channel_ask(thread, (struct guest_request){.kind = REQUEST_SITE,
                                                   .address = thread->registers.pc,
                                                   .flag = hook->kind,
                                                   .sample_bytes = CODE_SAMPLE_BYTES - missing});
    return reply.kind == REPLY_DONE ? reply.index : NO_SITE;
}

static uint32_t find_site(struct thread *thread, const struct hook *hook)
{
    uint64_t pc = thread->registers.pc, name = hook_argument(thread, 0);
    uint64_t place = (pc + (name << 8)) * TABLE_HASH_FACTOR >> TABLE_HASH_SHIFT;
    struct known_site *known = NULL;
    for (unsigned i = 0; i < SITE_PROBES && (!known || known->pc); i++) {
        known = &thread_extras(thread)->sites[(place + i) % KNOWN_SITES];
        if (known->pc == pc && known->name == name)
            return known->site;
    }
    *known = (struct known_site){pc, name, ask_for_site(thread, hook)};
    return known->site;
}

static void log_marker(struct thread *thread, const struct hook *hook)
{
    bool watches = hook->kind == HOOK_WATCH;
    uint64_t values[] = {watches ? ask_for_site(thread, hook) : find_site(thread, hook),
                         hook_argument(thread, 1), hook_argument(thread, 2)};
    if (values[0] != NO_SITE)
        log_event(thread, watches ? EVENT_WATCH : EVENT_VALUE, values, watches ? 3 : 2);
    if (watches) {
        heap_keep_logged(thread);
        await_owner(thread, values[1]);
    }
}

static void log_probe(struct thread *thread, const struct hook *hook)
{
    uint64_t value = thread->registers.general[hook->detail] & UINT64_MAX >> (64 - 8 * hook->bytes);
    log_event(thread, EVENT_VALUE, (uint64_t[]){hook->site, value}, 2);
}

/* A window may touch a range that the arguments name. */
static void restate_call(struct thread *thread, const struct hook *hook)
{
    uint64_t values[CALL_IS_RESTATED + 1] = {hook->site, [CALL_IS_RESTATED] = true};
    for (unsigned i = 0; i < 6; i++)
        values[i + 1] = hook_argument(thread, i);
    log_event(thread, EVENT_CALL, values, CALL_IS_RESTATED + 1);
    heap_keep_logged(thread);
}

static void enter_function(struct thread *thread, const struct hook *hook)
{
    for (unsigned i = 0; hook->kind == HOOK_CAPTURE && i < 6; i++)
        await_owner(thread, hook_argument(thread, i));
    if (hook->kind == HOOK_CAPTURE && thread->phase == PHASE_GAP) {
        restate_call(thread, hook);
        return;
    }
    if (hook->awaited && is_awaited_already(thread, hook))
        return;
    uint64_t values[7] = {hook->kind == HOOK_SYNC ? hook->detail : hook->site};
    for (unsigned i = 0; i < 6; i++)
        values[i + 1] = hook_argument(thread, i);
    if (hook->kind == HOOK_CAPTURE)
        log_event(thread, EVENT_CALL, values, 7);
    else if (hook->kind == HOOK_SYNC)
        log_event(thread, EVENT_SYNC, values, 5);
    if (hook->awaited)
        hook_await(thread, hook);
}

bool hook_run(struct thread *thread, const struct hook *hook)
{
    if (hook->period > 1)
        thread_extras(thread)->passes[hook->counter] = 0;
    if (hook->awaited)
        hooks_unwind(thread);
    switch (hook->kind) {
    case HOOK_TRIGGER:
        return !pass_gates(thread, hook);
    case HOOK_PROBE:
        log_probe(thread, hook);
        break;
    case HOOK_WATCH:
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
static void report_resolution(struct thread *thread, const struct awaited *call, uint64_t result)
{
    space_lock(thread);
    channel_ask(thread,
                (struct guest_request){.kind = REQUEST_RESOLVED, .index = call->site, .address = result});
    code_forget(thread, result, result + 1, false);
    space_unlock();
}

static void leave_function(struct thread *thread, const struct awaited *call)
{
    uint64_t result = thread->registers.general[REGISTER_RAX];
    log_make_room(thread);
    if (call->kind == HOOK_HEAP)
        heap_leave(thread, call);
    else if (call->kind == HOOK_SYNC)
        log_event(thread, EVENT_SYNC_RETURN,
                  (uint64_t[]){call->detail, result, call->arguments[0], call->arguments[1]}, 4);
    else if (call->kind == HOOK_CAPTURE && thread->phase != PHASE_GAP)
        log_event(thread, EVENT_RETURN, (uint64_t[]){call->site, result}, 2);
    else if (call->kind == HOOK_RESOLVER)
        report_resolution(thread, call, result);
}

void hooks_return(struct thread *thread)
{
    uint64_t slot = thread->awaited_count ? innermost(thread)->slot : 0;
    for (const struct awaited *call; (call = innermost(thread)) && call->slot == slot; drop_innermost(thread))
        if (call->return_pc == thread->registers.pc)
            leave_function(thread, call);
}
