#include "guest/runtime/windows/awaited.h"
#include "guest/runtime/core/alt_stack.h"
#include "guest/runtime/core/assertion.h"
#include "guest/runtime/core/pool.h"
#include "guest/runtime/log/frames.h"
#include "guest/runtime/log/log.h"
#include "guest/runtime/log/ring.h"
#include "guest/runtime/signals/access.h"
#include "guest/runtime/windows/window.h"
#include "model/sync_calls.h"

enum { MAX_AWAITED = 24576 };

#define UNKNOWN_SLOT (UINT64_C(1) << 63) /* Of a frame whose call was not seen. It lies above all others. */

struct awaited_calls {
    struct awaited_call calls[MAX_AWAITED]; /* Outermost first. */
};
THREAD_ARRAY(stack_of, awaited_calls, awaited_calls)

struct awaited_state {
    uint64_t way_back, landing; /* Slots, or 0. */
    uint32_t count;
};
THREAD_STATE(awaited_of, awaited_state, awaited)

static struct pool kept_calls;

static uint64_t stack_pointer(const struct guest_thread *thread)
{
    return thread->registers.general[REGISTER_RSP];
}

struct awaited_call *awaited_innermost(struct guest_thread *thread)
{
    return awaited_of(thread)->count ? &stack_of(thread)->calls[awaited_of(thread)->count - 1] : NULL;
}

uint64_t awaited_innermost_slot(struct guest_thread *thread)
{
    const struct awaited_call *call = awaited_innermost(thread);
    return call && call->slot != UNKNOWN_SLOT ? call->slot : 0;
}

static void set_awaited_count(struct guest_thread *thread, uint32_t count)
{
    awaited_of(thread)->count = count;
    awaited_of(thread)->landing = 0;
    uint64_t slot = count ? awaited_innermost(thread)->slot : awaited_of(thread)->way_back;
    thread->awaited_return = slot ? -(slot + sizeof(uint64_t)) : 0;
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

void calls_drop_below(struct guest_thread *thread, uint64_t address)
{
    for (unsigned i = 0; i < MAX_FRAMES; i++) {
        const struct shadow_frame *frame = frames_innermost(thread);
        if (!frame || !stack_is_deeper(thread, frame->slot, address))
            break;
        frames_pop(thread);
    }
    while (awaited_of(thread)->count && stack_is_deeper(thread, awaited_innermost(thread)->slot, address))
        awaited_drop_innermost(thread);
}

/* Not every recording stops at longjmp and exceptions, so the frame is looked at too. */
bool awaited_is_running(struct guest_thread *thread, const struct awaited_call *call)
{
    return !stack_is_deeper(thread, call->slot, stack_pointer(thread)) &&
           guest_peek(thread, call->slot) == call->return_pc;
}

bool awaited_in_allocator(struct guest_thread *thread)
{
    for (uint32_t i = awaited_of(thread)->count; i-- > 0;) {
        const struct awaited_call *call = &stack_of(thread)->calls[i];
        if (call->kind == HOOK_HEAP)
            return awaited_is_running(thread, call);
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

static struct awaited_call starting_call(struct guest_thread *thread, const struct hook *hook)
{
    return (struct awaited_call){.slot = stack_pointer(thread),
                                 .return_pc = guest_peek(thread, stack_pointer(thread)),
                                 .arguments = {function_argument(thread, 0), function_argument(thread, 1)},
                                 .site = hook->site,
                                 .kind = hook->kind,
                                 .detail = hook->detail};
}

struct awaited_call *awaited_add(struct guest_thread *thread, const struct hook *hook)
{
    if (awaited_of(thread)->count == MAX_AWAITED)
        return NULL;
    struct awaited_call *call = &stack_of(thread)->calls[awaited_of(thread)->count];
    *call = starting_call(thread, hook);
    set_awaited_count(thread, awaited_of(thread)->count + 1);
    return call;
}

_Static_assert(offsetof(struct awaited_call, return_pc) == CALL_RETURN_PC &&
                   offsetof(struct awaited_call, arguments) == CALL_ARGUMENTS &&
                   offsetof(struct awaited_call, result_event) == CALL_RESULT_EVENT,
               "abi.h");
_Static_assert(LOCKED_CALL == SYNC_MUTEX_LOCK &&
                   LOCKED_HEADER ==
                       (EVENT_SYNC_RETURN << 8 | (1 + sizeof(struct sync_return_event) / LOG_VALUE_BYTES)) &&
                   ALLOCATED_HEADER ==
                       (EVENT_ALLOCATE << 8 | (1 + sizeof(struct allocation_event) / LOG_VALUE_BYTES)),
               "abi.h");

/* Translated code never writes the note's site. */
struct awaited_call *awaited_note(struct guest_thread *thread, const struct hook *hook)
{
    if (thread->awaited_return || hook->site)
        return awaited_add(thread, hook);
    thread->noted_call = starting_call(thread, hook);
    thread->awaited_return = -(stack_pointer(thread) + sizeof(uint64_t));
    return &thread->noted_call;
}

void awaited_adopt_noted(struct guest_thread *thread)
{
    ASSERT(awaited_of(thread)->count == 0);
    stack_of(thread)->calls[0] = thread->noted_call;
    thread->noted_call.slot = 0;
    set_awaited_count(thread, 1);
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

static struct shadow_frame current_frame(struct guest_thread *thread)
{
    const struct shadow_frame *frame = frames_find_above(thread, stack_pointer(thread));
    return frame ? *frame : (struct shadow_frame){UNKNOWN_SLOT, 0};
}

bool awaited_enter_inlined(struct guest_thread *thread)
{
    if (window_is_inside(thread))
        return false;
    struct shadow_frame frame = current_frame(thread);
    const struct awaited_call *host = awaited_innermost(thread);
    if (host && frame.slot == UNKNOWN_SLOT)
        frame = (struct shadow_frame){host->slot, host->return_pc};
    if (awaited_of(thread)->count == MAX_AWAITED)
        return false;
    stack_of(thread)->calls[awaited_of(thread)->count] = (struct awaited_call){
        .slot = frame.slot, .return_pc = frame.return_pc, .kind = HOOK_TRIGGER, .detail = TRIGGER_INLINED};
    set_awaited_count(thread, awaited_of(thread)->count + 1);
    window_set_inside(thread, true);
    return true;
}

bool awaited_leave_inlined(struct guest_thread *thread)
{
    struct awaited_call *calls = stack_of(thread)->calls;
    uint64_t slot = window_is_inside(thread) ? current_frame(thread).slot : 0;
    uint32_t count = awaited_of(thread)->count;
    for (uint32_t i = count; slot && i-- > 0 && !stack_is_deeper(thread, slot, calls[i].slot);) {
        if (calls[i].kind != HOOK_TRIGGER || calls[i].detail != TRIGGER_INLINED)
            continue;
        for (; i + 1 < count; i++)
            calls[i] = calls[i + 1];
        set_awaited_count(thread, count - 1);
        window_set_inside(thread, false);
        return true;
    }
    return false;
}

void awaited_set_way_back(struct guest_thread *thread, uint64_t slot)
{
    awaited_of(thread)->way_back = slot;
    set_awaited_count(thread, awaited_of(thread)->count);
}

uint64_t awaited_way_back(const struct guest_thread *thread)
{
    return awaited_of(thread)->way_back;
}

void awaited_begin_borrowing(struct guest_thread *thread)
{
    if (!window_is_inside(thread) &&
        awaited_add(thread, &(struct hook){.kind = HOOK_TRIGGER, .detail = TRIGGER_BORROWED}))
        window_set_inside(thread, true);
}

void awaited_end_borrowing(struct guest_thread *thread, uint64_t sp)
{
    enum { BORROWER_FRAME_BYTES = 96 }; /* A callback leaves the stack from further down. */
    const struct awaited_call *call = awaited_innermost(thread);
    if (call && call->kind == HOOK_TRIGGER && call->detail == TRIGGER_BORROWED &&
        call->slot - sp <= BORROWER_FRAME_BYTES)
        awaited_drop_innermost(thread);
}

void awaited_expect_landing(struct guest_thread *thread)
{
    const struct shadow_frame *frame = frames_innermost(thread);
    if (!frame || (awaited_innermost(thread) && awaited_innermost(thread)->slot < frame->slot))
        return;
    awaited_of(thread)->landing = frame->slot;
    thread->awaited_return = -(frame->slot + sizeof(uint64_t));
}

bool awaited_land(struct guest_thread *thread)
{
    uint64_t landing = awaited_of(thread)->landing;
    if (!landing)
        return true;
    const struct shadow_frame *frame = frames_innermost(thread);
    if (frame && frame->slot == landing)
        frames_pop(thread);
    set_awaited_count(thread, awaited_of(thread)->count);
    return awaited_innermost_slot(thread) == landing;
}

struct kept_call *awaited_park(struct guest_thread *thread)
{
    struct kept_call *calls = NULL;
    for (uint32_t i = awaited_of(thread)->count; i-- > 0;) {
        struct kept_call *kept = pool_take(&kept_calls, sizeof *kept);
        if (!kept)
            break;
        *kept = (struct kept_call){calls, stack_of(thread)->calls[i]};
        calls = kept;
    }
    if (window_is_inside(thread))
        window_set_inside(thread, false);
    awaited_of(thread)->way_back = 0;
    set_awaited_count(thread, 0);
    return calls;
}

void awaited_resume(struct guest_thread *thread, struct kept_call *calls, uint64_t way_back)
{
    uint32_t count = 0;
    for (const struct kept_call *kept = calls; kept; kept = kept->next) {
        stack_of(thread)->calls[count++] = kept->call;
        if (kept->call.kind == HOOK_TRIGGER)
            window_set_inside(thread, true);
    }
    awaited_of(thread)->way_back = way_back;
    set_awaited_count(thread, count);
    awaited_discard(calls);
}

void awaited_discard(struct kept_call *calls)
{
    while (calls) {
        struct kept_call *next = calls->next;
        pool_give_back(&kept_calls, calls);
        calls = next;
    }
}

void calls_inherit(struct guest_thread *child, struct guest_thread *parent)
{
    frames_inherit(child, parent);
    memcpy(stack_of(child), stack_of(parent), awaited_of(parent)->count * sizeof(struct awaited_call));
    set_awaited_count(child, awaited_of(parent)->count);
    window_inherit(child, parent);
}
