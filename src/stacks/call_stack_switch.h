/* call_stack_switch.h: moves a thread from one stack to another, and keeps the calls of the stacks that no
 * thread is on. Threads that share `parked` must switch in the order in which they really did. */
#ifndef FURROW_STACKS_CALL_STACK_SWITCH_H
#define FURROW_STACKS_CALL_STACK_SWITCH_H

#include "stacks/call_stack.h"
#include "stacks/parked/stack_switch.h"

/* Whether the thread stays on its stack, unless a parked one lies there. */
bool call_stack_stays(const struct call_stack *stack, struct stack_switch change);
/* Parks the stack and takes another, if the new sp lies on one. Returns whether it did. */
bool call_stack_switch(struct call_stack *stack, struct parked_stacks *parked, struct stack_switch change);
/* The same, for an instruction that takes the thread to another stack for one call, or back from that. */
bool call_stack_borrow(struct call_stack *stack, struct parked_stacks *parked, struct stack_switch change);
/* For a stack that is being stated: the frames so far are another's, for which this one calls from `sp`. */
void call_stack_lend(struct call_stack *stack, uint64_t sp);
/* For a return that the stack does not expect. It may end a call that was made on another stack, which is
 * left through the frame pointer. Returns whether it did. */
bool call_stack_return_elsewhere(struct call_stack *stack, struct parked_stacks *parked, uint64_t sp);

/* The nodes of `parked` belong to `pool`. */
void parked_calls_move(struct parked_stacks *parked, struct stack_pool *pool, const struct stack_move *move);
void parked_calls_copy(struct parked_stacks *to, const struct parked_stacks *from);
void parked_calls_clear(struct parked_stacks *parked, struct stack_pool *pool);

#endif
