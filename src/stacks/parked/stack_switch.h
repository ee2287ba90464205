/* stack_switch.h: whether a thread that loads its stack pointer stays on its stack. Nothing says where a
 * coroutine's stack begins and ends, and one may lie within another, so the evidence is the instruction, the
 * two stack pointers, and where the return addresses lie. Ask parked_take first: this is for an sp that
 * resumes no parked stack. */
#ifndef FURROW_STACKS_PARKED_STACK_SWITCH_H
#define FURROW_STACKS_PARKED_STACK_SWITCH_H

#include "arch/stack_load.h"
#include "stacks/parked/parked_stacks.h"

struct stack_switch {
    enum stack_load load;
    uint64_t old_sp, new_sp;
    bool is_foreign; /* As `loads_foreign_sp` in `struct arch`. It matters only if the next function says so.
                      */
};

/* Whether sp has fallen as it might for a large alloca, or for the start of a coroutine. */
bool stack_switch_is_ambiguous(struct stack_switch change);

/* `top_slot` is where the innermost return address lies, or 0 if none is known. For `has_slot`, a signal is a
 * call from where it interrupted. */
bool stack_switch_stays(struct stack_switch change, uint64_t top_slot, slot_test *has_slot, void *frames);

#endif
