#include "guest/runtime/windows/awaited.h"
#include "guest/runtime/core/alt_stack.h"
#include "guest/runtime/core/assertion.h"
#include "guest/runtime/log/frames.h"
#include "guest/runtime/log/log.h"
#include "guest/runtime/log/ring.h"
#include "guest/runtime/signals/access.h"
#include "guest/runtime/windows/window.h"

enum { MAX_AWAITED = 24576 };

struct awaited_calls {
    struct awaited_call calls[MAX_AWAITED]; /* Outermost first. */
};
THREAD_ARRAY(stack_of, awaited_calls, awaited_calls)

struct awaited_state {
    uint32_t count;
};
THREAD_STATE(awaited_of, awaited_state, awaited)

static uint64_t stack_pointer(const struct guest_thread *thread)
{
    return thread->registers.general[REGISTER_RSP];
}

struct awaited_call *awaited_innermost(struct guest_thread *thread)
{
    return awaited_of(thread)->count ? &stack_of(thread)->calls[awaited_of(thread)->count - 1] : NULL;
}

static void set_awaited_count(struct guest_thread *thread, uint32_t count)
{
    awaited_of(thread)->count = count;
    thread->awaited_return = count ? -(awaited_innermost(thread)->slot + sizeof(uint64_t)) : 0;
}

void awaited_drop_innermost(struct guest_thread *thread)
{
    ASSERT(awaited_of(thread)->count > 0);
    if (awaited_innermost(thread)->kind == HOOK_TRIGGER)
        window_set_inside(thread, false);
    if (awaited_innermost(thread)->kind == HOOK_WATCH && log_phase(thread) == PHASE_GAP) {
        ring_make_room(thread);
        log_frame_end(thread);
    }
    set_awaited_count(thread, awaited_of(thread)->count - 1);
}

/* The unwinder of exceptions stops at the slot itself, where it has put the handler's address. */
static bool frame_is_unwound(struct guest_thread *thread, uint64_t slot, uint64_t return_pc)
{
    return stack_is_deeper(thread, slot, stack_pointer(thread)) ||
           (slot == stack_pointer(thread) && guest_peek(thread, slot) != return_pc);
}

void awaited_unwind(struct guest_thread *thread)
{
    while (awaited_of(thread)->count &&
           frame_is_unwound(thread, awaited_innermost(thread)->slot, awaited_innermost(thread)->return_pc))
        awaited_drop_innermost(thread);
}

void calls_unwind(struct guest_thread *thread)
{
    for (unsigned i = 0; i < MAX_FRAMES; i++) {
        const struct shadow_frame *frame = frames_innermost(thread);
        if (!frame || !frame_is_unwound(thread, frame->slot, frame->return_pc))
            break;
        frames_pop(thread);
    }
    awaited_unwind(thread);
}

/* Not every recording stops at longjmp and exceptions, so the frame is looked at too. */
bool awaited_in_allocator(struct guest_thread *thread)
{
    for (uint32_t i = awaited_of(thread)->count; i-- > 0;) {
        const struct awaited_call *call = &stack_of(thread)->calls[i];
        if (call->kind == HOOK_HEAP)
            return !stack_is_deeper(thread, call->slot, stack_pointer(thread)) &&
                   guest_peek(thread, call->slot) == call->return_pc;
        if (call->kind == HOOK_TRIGGER || i + MAX_HOOKS < awaited_of(thread)->count)
            break;
    }
    return false;
}

/* A loop may lead back to its function's first instruction. That is no new call. */
bool awaited_has(struct guest_thread *thread, const struct hook *hook)
{
    for (uint32_t i = awaited_of(thread)->count; i-- > 0;) {
        const struct awaited_call *call = &stack_of(thread)->calls[i];
        if (call->slot != stack_pointer(thread))
            break;
        if (call->kind == hook->kind && call->site == hook->site && call->detail == hook->detail &&
            call->return_pc == guest_peek(thread, call->slot))
            return true;
    }
    return false;
}

struct awaited_call *awaited_add(struct guest_thread *thread, const struct hook *hook)
{
    if (awaited_of(thread)->count == MAX_AWAITED)
        return NULL;
    struct awaited_call *call = &stack_of(thread)->calls[awaited_of(thread)->count];
    *call = (struct awaited_call){.slot = stack_pointer(thread),
                                  .return_pc = guest_peek(thread, stack_pointer(thread)),
                                  .arguments = {function_argument(thread, 0), function_argument(thread, 1)},
                                  .site = hook->site,
                                  .kind = hook->kind,
                                  .detail = hook->detail};
    set_awaited_count(thread, awaited_of(thread)->count + 1);
    return call;
}

/* A range that is named on the stack ends with its frame, which may be left in a gap. */
void awaited_add_owner(struct guest_thread *thread, uint64_t address)
{
    if (!config.tracks_memory || !schedule_has_windows(&config.schedule) ||
        awaited_of(thread)->count == MAX_AWAITED)
        return;
    const struct shadow_frame *owner = frames_find_owner(thread, address);
    if (!owner)
        return;
    struct awaited_call *calls = stack_of(thread)->calls;
    uint32_t place = awaited_of(thread)->count;
    while (place && stack_is_deeper(thread, calls[place - 1].slot, owner->slot))
        place--;
    for (uint32_t i = place; i && calls[i - 1].slot == owner->slot; i--)
        if (calls[i - 1].kind == HOOK_WATCH)
            return;
    for (uint32_t i = awaited_of(thread)->count; i > place; i--)
        calls[i] = calls[i - 1];
    calls[place] =
        (struct awaited_call){.slot = owner->slot, .return_pc = owner->return_pc, .kind = HOOK_WATCH};
    set_awaited_count(thread, awaited_of(thread)->count + 1);
}

void calls_inherit(struct guest_thread *child, struct guest_thread *parent)
{
    frames_inherit(child, parent);
    memcpy(stack_of(child), stack_of(parent), awaited_of(parent)->count * sizeof(struct awaited_call));
    set_awaited_count(child, awaited_of(parent)->count);
    window_inherit(child, parent);
}
