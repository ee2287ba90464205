#include "stacks/parked/stack_switch.h"

enum {
    NEAR_BYTES = 512,  /* Arguments on the stack keep sp this near to a slot. Another stack is further. */
    PUSHED_BYTES = 16, /* An unwinder may land below a slot, and pop what it has put there. */
    MAX_ALLOCA_BYTES = 64 << 20,
};

bool stack_switch_is_ambiguous(struct stack_switch change)
{
    uint64_t fall = change.old_sp - change.new_sp;
    return change.load == STACK_LOAD_COMPUTED && fall >= NEAR_BYTES && fall < MAX_ALLOCA_BYTES;
}

bool stack_switch_stays(struct stack_switch change, uint64_t top_slot, slot_test *has_slot, void *frames)
{
    uint64_t sp = change.new_sp;
    bool rises = sp > change.old_sp;
    uint64_t reach = change.load == STACK_LOAD_COMPUTED && !change.is_foreign ? MAX_ALLOCA_BYTES : NEAR_BYTES;
    if (rises ? sp <= top_slot : change.old_sp - sp < reach)
        return true;
    if (has_slot(frames, sp - NEAR_BYTES, sp + PUSHED_BYTES))
        return true;
    /* In the midst of an outer frame lies either an array that is a stack, or a setjmp before an alloca. */
    return rises && change.load != STACK_LOAD_CONTEXT && has_slot(frames, sp, UINT64_MAX);
}
