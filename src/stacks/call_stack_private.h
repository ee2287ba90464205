/* call_stack_private.h: the nodes, as call_stack.c and call_stack_switch.c share them. */
#ifndef FURROW_STACKS_CALL_STACK_PRIVATE_H
#define FURROW_STACKS_CALL_STACK_PRIVATE_H

#include "stacks/call_stack.h"

struct stack_pool {
    struct stack_node bottom;
    struct stack_node *unused;
    GPtrArray *slabs, *unnamed;
    struct frame_table *frames;
};

void stack_pool_add_slab(struct stack_pool *pool);

static inline struct stack_node *node_new(struct stack_pool *pool)
{
    if (!pool->unused)
        stack_pool_add_slab(pool);
    struct stack_node *node = pool->unused;
    pool->unused = node->below;
    return node;
}

static inline void node_release(struct stack_pool *pool, struct stack_node *node)
{
    while (--node->references == 0) {
        struct stack_node *below = node->below;
        node->below = pool->unused;
        pool->unused = node;
        node = below;
    }
}

static inline void set_top(struct call_stack *stack, struct stack_node *node)
{
    node->references++;
    node_release(stack->pool, stack->top);
    stack->top = node;
}

static inline struct stack_node *first_alive(struct stack_node *node, uint64_t sp)
{
    while (node->slot < sp)
        node = node->below;
    return node;
}

#endif
