#include "stacks/call_stack_switch.h"

#include "stacks/call_stack_private.h"

static bool has_slot(void *frames, uint64_t low, uint64_t high)
{
    for (const struct stack_node *node = frames; node->below; node = node->below) {
        uint64_t slot = node->kind == NODE_SIGNAL ? node->resume - RETURN_ADDRESS_BYTES : node->slot;
        if (node->kind <= NODE_SIGNAL && slot >= low && slot <= high)
            return true;
    }
    return false;
}

static void discard(void *pool, struct parked_stack *parked)
{
    node_release(pool, parked->frames);
    g_free(parked);
}

bool call_stack_stays(const struct call_stack *stack, struct stack_switch change)
{
    const struct stack_node *top = stack->top;
    while (top->slot < change.old_sp && top->kind != NODE_SIGNAL)
        top = top->below;
    return stack_switch_stays(change, top->slot == UINT64_MAX ? 0 : top->slot, has_slot, stack->top);
}

static void park(struct call_stack *stack, struct parked_stacks *parked, uint64_t sp)
{
    struct parked_stack *left = g_new(struct parked_stack, 1);
    *left = (struct parked_stack){.sp = sp, .entries = stack->entries, .frames = stack->top};
    stack->top->references++;
    struct parked_stack *replaced = parked_add(parked, left);
    if (replaced)
        discard(stack->pool, replaced);
}

static void resume(struct call_stack *stack, struct parked_stack *resumed, uint64_t sp, enum arrival arrival)
{
    set_top(stack, arrival == ARRIVAL_RESUMES    ? resumed->frames
                   : arrival == ARRIVAL_REENTERS ? first_alive(resumed->frames, sp + 1)
                                                 : &stack->pool->bottom);
    stack->entries = (struct stack_entries){resumed->entries.first_sp, sp};
    discard(stack->pool, resumed);
}

bool call_stack_switch(struct call_stack *stack, struct parked_stacks *parked, struct stack_switch change)
{
    enum arrival arrival = ARRIVAL_RESTARTS;
    struct parked_stack *resumed = parked_take(parked, change.new_sp, has_slot, &arrival);
    if (!resumed && call_stack_stays(stack, change))
        return false;
    if (!resumed && change.load == STACK_LOAD_COMPUTED)
        resumed = parked_take_near(parked, change.new_sp, &arrival);
    call_stack_unmark(stack, NODE_EXIT);
    call_stack_unmark(stack, NODE_BORROWER);
    park(stack, parked, change.old_sp);
    if (resumed) {
        resume(stack, resumed, change.new_sp, arrival);
    } else {
        set_top(stack, &stack->pool->bottom);
        stack->entries = (struct stack_entries){change.new_sp, change.new_sp};
    }
    return true;
}

static void mark_borrower(struct call_stack *stack, uint64_t sp, const struct call_frame *frames,
                          bool is_inside)
{
    call_stack_mark(stack, NODE_BORROWER, sp);
    stack->top->inside |= is_inside;
    stack->top->frame = frames;
    stack->top->is_named = true;
}

void call_stack_lend(struct call_stack *stack, uint64_t sp)
{
    bool is_inside = stack->top->inside;
    const struct call_frame *frames = call_stack_frames(stack);
    set_top(stack, &stack->pool->bottom);
    mark_borrower(stack, sp, frames, is_inside);
}

bool call_stack_borrow(struct call_stack *stack, struct parked_stacks *parked, struct stack_switch change)
{
    bool goes_back = stack->top->kind == NODE_BORROWER, is_inside = stack->top->inside;
    const struct call_frame *frames = call_stack_frames(stack);
    if (!call_stack_switch(stack, parked, change))
        return false;
    if (!goes_back)
        mark_borrower(stack, change.new_sp, frames, is_inside);
    return true;
}

bool call_stack_return_elsewhere(struct call_stack *stack, struct parked_stacks *parked, uint64_t sp)
{
    enum arrival arrival = ARRIVAL_RESTARTS;
    struct parked_stack *resumed = stack->top->depth ? NULL : parked_take(parked, sp, has_slot, &arrival);
    if (resumed)
        resume(stack, resumed, sp, arrival);
    return resumed;
}

/* A forked process may share the nodes, so they are copied. */
static struct stack_node *move_nodes(struct stack_pool *pool, const struct stack_node *node,
                                     const struct stack_move *move)
{
    struct stack_node *top, **link = &top;
    for (; node->below; node = node->below) {
        struct stack_node *copy = *link = node_new(pool);
        *copy = *node;
        copy->references = 1;
        copy->slot = stack_move_apply(move, node->slot);
        link = &copy->below;
    }
    *link = &pool->bottom;
    pool->bottom.references++;
    return top;
}

void parked_calls_move(struct parked_stacks *parked, struct stack_pool *pool, const struct stack_move *move)
{
    struct parked_stack *moved = parked_move(parked, move, discard, pool);
    if (!moved)
        return;
    struct stack_node *old = moved->frames;
    moved->frames = move_nodes(pool, old, move);
    node_release(pool, old);
}

static struct parked_stack *copy_parked(G_GNUC_UNUSED void *context, const struct parked_stack *parked)
{
    struct parked_stack *copy = g_new(struct parked_stack, 1);
    *copy = *parked;
    ((struct stack_node *)copy->frames)->references++;
    return copy;
}

void parked_calls_copy(struct parked_stacks *to, const struct parked_stacks *from)
{
    parked_copy(to, from, copy_parked, NULL);
}

void parked_calls_clear(struct parked_stacks *parked, struct stack_pool *pool)
{
    parked_clear(parked, discard, pool);
}
