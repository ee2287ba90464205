#include "guest/runtime/windows/switch.h"
#include "arch/x86_64/stack_loads.h"
#include "guest/runtime/core/lock.h"
#include "guest/runtime/core/pool.h"
#include "guest/runtime/log/frames.h"
#include "guest/runtime/log/log.h"
#include "guest/runtime/log/ring.h"
#include "guest/runtime/signals/access.h"
#include "guest/runtime/windows/awaited.h"
#include "guest/runtime/windows/window.h"
#include "stacks/parked/stack_switch.h"

struct left_stack {
    struct parked_stack parked; /* Its frames are a list of struct kept_frame. */
    struct kept_call *calls;
    uint64_t way_back;
};

struct switch_state {
    struct stack_entries entries;
    uint64_t goroutine, old_start, old_end; /* Of a move that has begun. */
    bool has_entered_borrower;              /* Since the last switch. */
};
THREAD_STATE(switch_of, switch_state, stack_switch)

enum { MAX_BORROWERS = 8 };

/* The code of a function that makes a call for its caller on another stack. */
struct borrower {
    uint64_t start, size_bytes;
};

/* These need the lock. */
static struct borrower borrowers[MAX_BORROWERS];
static unsigned borrower_count;
static struct parked_stacks parked;
static struct pool left_stacks;

static _Atomic bool has_parked;

static uint64_t stack_pointer(const struct guest_thread *thread)
{
    return thread->registers.general[REGISTER_RSP];
}

static bool is_in_borrower(uint64_t pc)
{
    for (unsigned i = 0; i < borrower_count; i++)
        if (pc - borrowers[i].start < borrowers[i].size_bytes)
            return true;
    return false;
}

static void discard(void *unused, struct parked_stack *stack)
{
    (void)unused;
    frames_discard(stack->frames);
    awaited_discard(((struct left_stack *)stack)->calls);
    pool_give_back(&left_stacks, stack);
}

static bool stays(struct guest_thread *thread, struct stack_switch change)
{
    const struct shadow_frame *top = frames_find_above(thread, change.old_sp);
    return stack_switch_stays(change, top ? top->slot : awaited_innermost_slot(thread), frames_have_slot,
                              thread);
}

/* Returns the stack's frames, or NULL. */
static const struct kept_frame *park(struct guest_thread *thread, uint64_t sp)
{
    uint64_t way_back = awaited_way_back(thread);
    struct kept_frame *frames = frames_park(thread, sp);
    struct kept_call *calls = awaited_park(thread);
    struct left_stack *left = pool_take(&left_stacks, sizeof *left);
    if (!left) {
        frames_discard(frames);
        awaited_discard(calls);
        return NULL;
    }
    *left = (struct left_stack){
        {.sp = sp, .entries = switch_of(thread)->entries, .frames = frames}, calls, way_back};
    struct parked_stack *replaced = parked_add(&parked, &left->parked);
    if (replaced)
        discard(NULL, replaced);
    has_parked = true;
    return frames;
}

static void resume(struct guest_thread *thread, struct left_stack *left)
{
    frames_resume(thread, left->parked.frames);
    awaited_resume(thread, left->calls, left->way_back);
    switch_of(thread)->entries = (struct stack_entries){left->parked.entries.first_sp, stack_pointer(thread)};
    pool_give_back(&left_stacks, left);
}

/* The reader may not have seen the stack being left. A window that opens here states it anyway. */
static void restate(struct guest_thread *thread)
{
    if (!logs_instructions(thread) || !frames_are_logged() ||
        (config.schedule.uses_inside && !window_is_inside(thread)))
        return;
    ring_make_room(thread);
    frames_log(thread);
}

/* The sp from which the innermost borrower among those frames has made its call, or 0. A goroutine that has
 * been called back from C stays on its thread, so it is the lender again when it comes back there. */
static uint64_t find_borrowing(const struct kept_frame *kept)
{
    for (; kept && borrower_count; kept = kept->below)
        if (is_in_borrower(kept->frame.return_pc))
            return kept->frame.slot + sizeof(uint64_t);
    return 0;
}

/* Where a call for the stack that the thread is leaving begins on the one that it comes to, or 0. */
static uint64_t borrowing_sp(struct guest_thread *thread, const struct parked_stack *resumed, uint64_t sp)
{
    bool has_entered = switch_of(thread)->has_entered_borrower;
    switch_of(thread)->has_entered_borrower = false;
    if (is_in_borrower(thread->registers.pc))
        return has_entered && !frames_have_lender(thread) ? sp : 0;
    return resumed ? find_borrowing(resumed->frames) : 0;
}

/* Returns whether the thread has changed stacks. */
static bool change_stacks(struct guest_thread *thread, struct stack_switch change)
{
    if (!has_parked && stays(thread, change))
        return false;
    enum arrival arrival = ARRIVAL_RESTARTS;
    space_lock(thread);
    struct parked_stack *resumed = parked_take(&parked, change.new_sp, kept_frames_have_slot, &arrival);
    if (!resumed && stays(thread, change)) {
        space_unlock();
        return false;
    }
    if (!resumed && change.load == STACK_LOAD_COMPUTED)
        resumed = parked_take_near(&parked, change.new_sp, &arrival);
    awaited_end_borrowing(thread, change.old_sp);
    bool borrows = window_is_inside(thread) && is_in_borrower(thread->registers.pc);
    uint64_t borrowed_at = borrowing_sp(thread, arrival == ARRIVAL_RESTARTS ? NULL : resumed, change.new_sp);
    if (borrowed_at == change.new_sp && arrival == ARRIVAL_RESUMES)
        arrival = ARRIVAL_REENTERS; /* The call that left it, as morestack's, will never return. */
    const struct kept_frame *left = park(thread, change.old_sp);
    uint64_t left_slot = left ? left->frame.slot : 0;
    switch_of(thread)->entries = (struct stack_entries){change.new_sp, change.new_sp};
    if (resumed && arrival != ARRIVAL_RESTARTS)
        resume(thread, (struct left_stack *)resumed);
    else if (resumed)
        discard(NULL, resumed);
    if (borrowed_at)
        frames_set_lender(thread, left, borrowed_at);
    space_unlock();
    /* The call that left a stack has yet to return. */
    calls_drop_below(thread,
                     arrival == ARRIVAL_RESUMES ? change.new_sp - sizeof(uint64_t) : change.new_sp + 1);
    if (borrows)
        awaited_begin_borrowing(thread);
    if (change.load == STACK_LOAD_COMPUTED && (arrival != ARRIVAL_RESUMES || !frames_innermost(thread)))
        awaited_set_way_back(thread, left_slot);
    if (arrival == ARRIVAL_RESUMES)
        awaited_expect_landing(thread);
    restate(thread);
    return true;
}

static bool has_loaded_foreign_sp(struct guest_thread *thread)
{
    uint64_t words[STACK_LOAD_HISTORY_BYTES / sizeof(uint64_t)];
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        words[i] = guest_peek(thread, thread->registers.pc - sizeof words + i * sizeof *words);
    return x86_loads_foreign_sp((const uint8_t *)words, sizeof words);
}

void switch_after_load(struct guest_thread *thread, enum stack_load load)
{
    if (load == STACK_LOAD_COMPUTED) {
        uint64_t next_code = guest_peek(thread, thread->registers.pc);
        load = x86_refine_stack_load(load, (const uint8_t *)&next_code, sizeof next_code);
    }
    uint64_t sp = stack_pointer(thread);
    struct stack_switch change = {load, thread->noted, sp, false};
    change.is_foreign = stack_switch_is_ambiguous(change) && has_loaded_foreign_sp(thread);
    if (change_stacks(thread, change))
        return;
    /* setcontext goes on by a return, which must find a frame to end. */
    const struct shadow_frame *last = frames_find_above(thread, sp - sizeof(uint64_t));
    bool returns = load == STACK_LOAD_CONTEXT && last && last->slot == sp - sizeof(uint64_t);
    struct shadow_frame kept = returns ? *last : (struct shadow_frame){0};
    calls_unwind(thread);
    if (returns) {
        frames_push(thread, kept.slot, kept.return_pc);
        awaited_expect_landing(thread);
    }
}

/* The innermost frame is that of the signal, which lies just below the stack pointer that it interrupted. */
void switch_after_handler(struct guest_thread *thread)
{
    const struct shadow_frame *signal = frames_innermost(thread);
    uint64_t sp = stack_pointer(thread), interrupted_sp = signal ? signal->slot + sizeof(uint64_t) : sp;
    if (sp != interrupted_sp)
        frames_pop(thread);
    if (sp == interrupted_sp - sizeof(uint64_t)) /* Go's handler adds a call, to preempt a goroutine. */
        frames_push(thread, sp, guest_peek(thread, sp));
    else if (sp != interrupted_sp)
        change_stacks(thread, (struct stack_switch){STACK_LOAD_CONTEXT, interrupted_sp, sp, false});
    calls_unwind(thread);
}

void switch_after_return(struct guest_thread *thread)
{
    enum arrival arrival = ARRIVAL_RESUMES;
    space_lock(thread);
    struct parked_stack *resumed =
        parked_take(&parked, stack_pointer(thread), kept_frames_have_slot, &arrival);
    if (resumed) {
        frames_discard(frames_park(thread, 0));
        resume(thread, (struct left_stack *)resumed);
    }
    space_unlock();
    if (!resumed)
        return;
    frames_pop(thread);
    restate(thread);
}

void switch_enter_borrower(struct guest_thread *thread, uint32_t code_bytes)
{
    uint64_t pc = thread->registers.pc;
    switch_of(thread)->has_entered_borrower = true;
    space_lock(thread);
    if (!is_in_borrower(pc) && borrower_count < MAX_BORROWERS)
        borrowers[borrower_count++] = (struct borrower){pc, code_bytes};
    space_unlock();
}

/* copystack takes the goroutine in rax, and a goroutine starts with the two ends of its stack. */
void switch_begin_move(struct guest_thread *thread)
{
    struct switch_state *state = switch_of(thread);
    state->goroutine = thread->registers.general[REGISTER_RAX];
    state->old_start = guest_peek(thread, state->goroutine);
    state->old_end = guest_peek(thread, state->goroutine + sizeof(uint64_t));
}

/* By the time that copystack passes the old stack to stackfree, the goroutine has the new one. */
void switch_end_move(struct guest_thread *thread)
{
    struct switch_state *state = switch_of(thread);
    uint64_t goroutine = state->goroutine;
    if (!goroutine || thread->registers.general[REGISTER_RAX] != state->old_start)
        return;
    state->goroutine = 0;
    struct stack_move move = {state->old_start, state->old_end, guest_peek(thread, goroutine),
                              guest_peek(thread, goroutine + sizeof(uint64_t))};
    if (logs_instructions(thread))
        log_event(thread, EVENT_STACK_MOVE,
                  FIELDS(stack_move_event, move.old_start, move.old_end, move.new_start, move.new_end));
    if (!has_parked)
        return;
    space_lock(thread);
    struct left_stack *moved = (struct left_stack *)parked_move(&parked, &move, discard, NULL);
    if (moved) {
        for (struct kept_frame *kept = moved->parked.frames; kept; kept = kept->below)
            kept->frame.slot = stack_move_apply(&move, kept->frame.slot);
        for (struct kept_call *kept = moved->calls; kept; kept = kept->next)
            kept->call.slot = stack_move_apply(&move, kept->call.slot);
    }
    space_unlock();
}
