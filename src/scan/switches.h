/* switches.h: follows threads from one stack to another.
 *
 * A thread may resume a stack that another has left, so those of one address space share their parked stacks,
 * and must switch in the order of time. That costs nothing until the first switch. From then on a cursor
 * waits at each switch until the others have come as far, and the scan reads the other threads even if they
 * are not selected. A trace with windows needs none of that, since it restates the stack at each switch. */
#ifndef FURROW_SCAN_SWITCHES_H
#define FURROW_SCAN_SWITCHES_H

#include "stacks/call_stack_switch.h"

struct scan_context;
struct thread_cursor;

struct space_stacks {
    struct parked_stacks parked;
    struct stack_pool *pool;
    bool is_ordered; /* The scan reads all its threads. */
};

struct space_stacks *space_stacks_new(struct stack_pool *pool);
void space_stacks_free(struct space_stacks *stacks); /* Accepts NULL. */
/* What a child that the cursor's thread forks starts with; NULL for nothing. */
struct space_stacks *switches_copy(struct thread_cursor *cursor);
void switches_inherit(struct thread_cursor *child, struct space_stacks *stacks); /* It takes `stacks`. */
/* The thread's calls are no longer known. */
void switches_forget(struct thread_cursor *cursor);

/* Whether the cursor has to wait before it applies something to the parked stacks at that position of its
 * chunk. If so, its `time_ns` is set. `change` is NULL for a move. */
bool switches_must_wait(struct thread_cursor *cursor, uint64_t position, const struct stack_switch *change);

/* These are as in call_stack_switch.h. `place` is that of the instruction that loads sp, or in NO_MODULE. */
bool switches_apply(struct thread_cursor *cursor, struct stack_switch change, struct code_address place);
bool switches_return_elsewhere(struct thread_cursor *cursor, uint64_t sp);
void switches_move(struct thread_cursor *cursor, const struct stack_move *move);

#endif
