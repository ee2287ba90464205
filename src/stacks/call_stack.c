/* call_stack.c: whenever frames are left without returning, the stack is parked as it was. After a longjmp or
 * an exception nothing comes back to it. A coroutine does, at the slot and the return address of its top. */
#include "stacks/call_stack.h"

#include "stacks/frame_table.h"

enum {
    NODES_A_SLAB = 256,
    MAX_PARKED = 1 << 18,
    NEAR_BYTES = 512, /* Arguments on the stack keep sp this near to a slot. Another stack is further. */
};

struct stack_pool {
    struct stack_node bottom;
    struct stack_node *unused;
    GPtrArray *slabs, *unnamed;
    struct frame_table *frames;
};

struct stack_pool *stack_pool_new(void)
{
    struct stack_pool *pool = g_new0(struct stack_pool, 1);
    pool->bottom = (struct stack_node){.slot = UINT64_MAX, .references = 1, .is_named = true};
    pool->slabs = g_ptr_array_new_with_free_func(g_free);
    pool->unnamed = g_ptr_array_new();
    pool->frames = frame_table_new();
    return pool;
}

void stack_pool_free(struct stack_pool *pool)
{
    g_ptr_array_unref(pool->slabs);
    g_ptr_array_unref(pool->unnamed);
    frame_table_free(pool->frames);
    g_free(pool);
}

static void add_slab(struct stack_pool *pool)
{
    struct stack_node *slab = g_new(struct stack_node, NODES_A_SLAB);
    g_ptr_array_add(pool->slabs, slab);
    for (size_t i = 0; i < NODES_A_SLAB; i++) {
        slab[i].below = pool->unused;
        pool->unused = &slab[i];
    }
}

static inline void release(struct stack_pool *pool, struct stack_node *node)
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
    release(stack->pool, stack->top);
    stack->top = node;
}

static inline struct stack_node *push(struct call_stack *stack, enum node_kind kind, uint64_t slot)
{
    struct stack_pool *pool = stack->pool;
    if (!pool->unused)
        add_slab(pool);
    struct stack_node *node = pool->unused, *below = stack->top;
    pool->unused = node->below;
    node->below = below;
    node->slot = slot;
    node->references = 1;
    node->depth = below->depth + (kind <= NODE_SIGNAL);
    node->kind = (uint8_t)kind;
    node->is_named = false;
    node->inside = below->inside || kind == NODE_ENTRY || kind == NODE_INLINED;
    node->in_handler = below->in_handler || kind == NODE_SIGNAL;
    node->raised = below->raised;
    stack->top = node;
    return node;
}

static inline struct stack_node *first_alive(struct stack_node *node, uint64_t sp)
{
    while (node->slot < sp)
        node = node->below;
    return node;
}

void call_stack_init(struct call_stack *stack, struct stack_pool *pool, const struct call_stack *inherited)
{
    *stack = (struct call_stack){.pool = pool, .top = inherited ? inherited->top : &pool->bottom};
    stack->top->references++;
}

static void release_parked(G_GNUC_UNUSED gpointer slot, gpointer node, gpointer pool)
{
    release(pool, node);
}

static void forget_parked(struct call_stack *stack)
{
    if (stack->parked)
        g_hash_table_foreach(stack->parked, release_parked, stack->pool);
    g_clear_pointer(&stack->parked, g_hash_table_unref);
}

void call_stack_clear(struct call_stack *stack)
{
    forget_parked(stack);
    set_top(stack, &stack->pool->bottom);
}

static void park(struct call_stack *stack)
{
    if (stack->top->depth == 0)
        return;
    if (stack->parked && g_hash_table_size(stack->parked) == MAX_PARKED)
        forget_parked(stack);
    if (!stack->parked)
        stack->parked = g_hash_table_new(NULL, NULL);
    gpointer slot = GSIZE_TO_POINTER(stack->top->slot);
    struct stack_node *earlier = g_hash_table_lookup(stack->parked, slot);
    stack->top->references++;
    g_hash_table_insert(stack->parked, slot, stack->top);
    if (earlier)
        release(stack->pool, earlier);
}

static void leave_for(struct call_stack *stack, struct stack_node *node)
{
    if (node == stack->top)
        return;
    node->references++; /* Parking may release the stack that it belongs to. */
    park(stack);
    set_top(stack, node);
    node->references--;
}

void call_stack_call(struct call_stack *stack, uint64_t sp, uint64_t return_pc, struct code_address call)
{
    if (G_UNLIKELY(stack->top->slot <= sp))
        leave_for(stack, first_alive(stack->top, sp + 1));
    struct stack_node *node = push(stack, NODE_CALL, sp);
    node->resume = return_pc;
    node->call = call;
}

void call_stack_return(struct call_stack *stack, uint64_t sp)
{
    set_top(stack, first_alive(stack->top, sp));
}

/* What is left of the parked stack that this is a return to, if there is one. */
static struct stack_node *find_resumed(const struct call_stack *stack, uint64_t sp, uint64_t target,
                                       bool is_return)
{
    struct stack_node *node =
        stack->parked ? g_hash_table_lookup(stack->parked, GSIZE_TO_POINTER(sp - RETURN_ADDRESS_BYTES))
                      : NULL;
    while (node && node->kind > NODE_SIGNAL)
        node = node->below;
    bool fits = node && node->kind == NODE_CALL && (target ? node->resume == target : is_return);
    return fits ? first_alive(node, sp) : NULL;
}

/* From a raised signal stack sp falls, and passes no slot: it lands by one, or where it was interrupted. */
static struct stack_node *find_below_handler(struct stack_node *node, uint64_t sp)
{
    for (bool passed = false; node->below; node = node->below) {
        bool is_signal = node->kind == NODE_SIGNAL;
        passed |= is_signal;
        if (passed && sp - (is_signal ? node->resume : node->slot + 1) < NEAR_BYTES)
            return first_alive(node->below, sp);
    }
    return NULL;
}

static struct stack_node *find_unwound(struct stack_node *top, uint64_t sp)
{
    struct stack_node *node =
        top->raised && top->slot - sp >= NEAR_BYTES ? find_below_handler(top, sp) : NULL;
    return node ? node : first_alive(top, sp);
}

static bool lands_near_a_slot(const struct stack_node *node, uint64_t sp)
{
    for (; node->slot < sp; node = node->below) {
        if (sp - node->slot < NEAR_BYTES)
            return true;
    }
    return node->slot - sp < NEAR_BYTES;
}

void call_stack_nonlocal_jump(struct call_stack *stack, uint64_t sp, uint64_t target, bool is_return)
{
    struct stack_node *top = stack->top, *next = find_resumed(stack, sp, target, is_return);
    if (!next) {
        next = find_unwound(top, sp);
        if (is_return && next->raised == top->raised && !lands_near_a_slot(top, sp))
            next = &stack->pool->bottom; /* A return to nowhere starts a coroutine. */
    }
    leave_for(stack, next);
}

void call_stack_switch(struct call_stack *stack, uint64_t sp)
{
    if (stack->top->kind == NODE_EXIT)
        set_top(stack, stack->top->below);
    struct stack_node *top = stack->top;
    if (top->inside && !find_unwound(top, sp)->inside)
        push(stack, NODE_EXIT, top->slot)->inside = false;
}

void call_stack_mark(struct call_stack *stack, enum node_kind kind, uint64_t slot)
{
    push(stack, kind, slot);
}

void call_stack_unmark(struct call_stack *stack, enum node_kind kind)
{
    if (stack->top->kind == kind)
        set_top(stack, stack->top->below);
}

void call_stack_signal(struct call_stack *stack, uint64_t interrupted_sp, uint64_t handler_sp,
                       struct code_address interrupted)
{
    /* The frame outlasts the handler's return, until sigreturn. */
    struct stack_node *node = push(stack, NODE_SIGNAL, handler_sp + RETURN_ADDRESS_BYTES);
    node->resume = interrupted_sp;
    node->call = interrupted;
    node->raised |= handler_sp > interrupted_sp;
}

void call_stack_signal_return(struct call_stack *stack)
{
    struct stack_node *node = stack->top;
    if (!node->in_handler)
        return;
    while (node->kind != NODE_SIGNAL)
        node = node->below;
    set_top(stack, node->below);
}

void call_stack_cut(struct call_stack *stack, uint64_t depth)
{
    struct stack_node *node = stack->top;
    while (node->depth > depth || node->kind > NODE_SIGNAL)
        node = node->below;
    set_top(stack, node);
}

static void name_node(struct stack_pool *pool, struct stack_node *node)
{
    const struct call_frame *caller = node->below->frame;
    node->frame = node->kind > NODE_SIGNAL ? caller : frame_table_get(pool->frames, caller, node->call);
    node->is_named = true;
}

const struct call_frame *call_stack_name(struct call_stack *stack)
{
    GPtrArray *unnamed = stack->pool->unnamed;
    for (struct stack_node *node = stack->top->below; !node->is_named; node = node->below)
        g_ptr_array_add(unnamed, node);
    while (unnamed->len)
        name_node(stack->pool, g_ptr_array_steal_index_fast(unnamed, unnamed->len - 1));
    name_node(stack->pool, stack->top);
    return stack->top->frame;
}

const struct call_frame *call_stack_frames_with(struct call_stack *stack, struct code_address call)
{
    return frame_table_get(stack->pool->frames, call_stack_frames(stack), call);
}
