/* parked_stacks.c: a treap by sp, whose priorities are hashes of the serials. */
#include "stacks/parked/parked_stacks.h"

#include "arch/address_space.h"

#include <stddef.h>

enum {
    LOWER,
    HIGHER,
    /* Between a stack's sp and its outer frames may lie stacks that have ended, and those in its arrays. */
    CANDIDATES = 6,
};

static uint64_t priority(const struct parked_stack *stack)
{
    uint64_t hash = stack->serial * UINT64_C(0x9e3779b97f4a7c15);
    return (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

/* The link to the stack with that sp, or to NULL. */
static struct parked_stack **link_of(struct parked_stacks *set, uint64_t sp)
{
    struct parked_stack **link = &set->root;
    while (*link && (*link)->sp != sp)
        link = &(*link)->children[sp > (*link)->sp];
    return link;
}

static struct parked_stack *remove_at(struct parked_stacks *set, uint64_t sp)
{
    struct parked_stack **link = link_of(set, sp), *stack = *link;
    if (!stack)
        return NULL;
    struct parked_stack *sides[2] = {stack->children[LOWER], stack->children[HIGHER]};
    while (sides[LOWER] && sides[HIGHER]) {
        int side = priority(sides[HIGHER]) > priority(sides[LOWER]);
        *link = sides[side];
        link = &sides[side]->children[!side];
        sides[side] = *link;
    }
    *link = sides[LOWER] ? sides[LOWER] : sides[HIGHER];
    return stack;
}

struct parked_stack *parked_add(struct parked_stacks *set, struct parked_stack *stack)
{
    struct parked_stack *replaced = remove_at(set, stack->sp), **link = &set->root;
    stack->serial = ++set->serial;
    while (*link && priority(*link) > priority(stack))
        link = &(*link)->children[stack->sp > (*link)->sp];
    struct parked_stack *rest = *link, **ends[2] = {&stack->children[LOWER], &stack->children[HIGHER]};
    *link = stack;
    while (rest) {
        int side = rest->sp > stack->sp;
        *ends[side] = rest;
        ends[side] = &rest->children[!side];
        rest = *ends[side];
    }
    *ends[LOWER] = *ends[HIGHER] = NULL;
    return replaced;
}

static struct parked_stack *highest_below(const struct parked_stacks *set, uint64_t end)
{
    struct parked_stack *found = NULL;
    for (struct parked_stack *stack = set->root; stack; stack = stack->children[stack->sp < end])
        found = stack->sp < end ? stack : found;
    return found;
}

/* A context is saved either with the sp that it was left with, or as after the return from one of its calls.
 */
static bool arrives_at(const struct parked_stack *stack, uint64_t sp, slot_test *has_slot,
                       enum arrival *arrival)
{
    enum { CONTEXT_BYTES = 1024 }; /* What a new coroutine may take off its stack before it makes a call. */
    uint64_t first_sp = stack->entries.first_sp, slot = sp - RETURN_ADDRESS_BYTES;
    if (first_sp && sp > first_sp + CONTEXT_BYTES && sp != stack->sp)
        return false;
    if (sp == stack->sp || (sp != first_sp && has_slot(stack->frames, slot, slot)))
        *arrival = ARRIVAL_RESUMES;
    else if (sp == first_sp)
        *arrival = ARRIVAL_RESTARTS;
    else if (sp == stack->entries.latest_sp)
        *arrival = ARRIVAL_REENTERS;
    else
        return false;
    return true;
}

struct parked_stack *parked_take(struct parked_stacks *set, uint64_t sp, slot_test *has_slot,
                                 enum arrival *arrival)
{
    struct parked_stack *found = NULL, *stack = highest_below(set, sp + 1);
    for (int i = 0; stack && i < CANDIDATES; i++, stack = highest_below(set, stack->sp))
        if ((!found || found->serial < stack->serial) && arrives_at(stack, sp, has_slot, arrival))
            found = stack;
    return found ? remove_at(set, found->sp) : NULL;
}

struct parked_stack *parked_take_near(struct parked_stacks *set, uint64_t sp, enum arrival *arrival)
{
    enum { ROOM_BYTES = 64 };
    const struct parked_stack *found = highest_below(set, sp + ROOM_BYTES + 1);
    if (!found || found->sp + ROOM_BYTES < sp)
        return NULL;
    *arrival = ARRIVAL_RESUMES;
    return remove_at(set, found->sp);
}

/* Empties a range, and returns the real stack among those that it had. */
static struct parked_stack *take_range(struct parked_stacks *set, uint64_t start, uint64_t end,
                                       parked_visitor *discard, void *context)
{
    struct parked_stack *newest = NULL;
    for (struct parked_stack *stack; (stack = highest_below(set, end)) && stack->sp >= start;) {
        remove_at(set, stack->sp);
        struct parked_stack *older = newest && newest->serial > stack->serial ? stack : newest;
        newest = older == stack ? newest : stack;
        if (older)
            discard(context, older);
    }
    return newest;
}

struct parked_stack *parked_move(struct parked_stacks *set, const struct stack_move *move,
                                 parked_visitor *discard, void *context)
{
    struct parked_stack *stack = take_range(set, move->old_start, move->old_end, discard, context);
    struct parked_stack *ended = take_range(set, move->new_start, move->new_end, discard, context);
    if (ended)
        discard(context, ended);
    if (!stack)
        return NULL;
    stack->sp = stack_move_apply(move, stack->sp);
    stack->entries.first_sp = stack_move_apply(move, stack->entries.first_sp);
    stack->entries.latest_sp = stack_move_apply(move, stack->entries.latest_sp);
    if ((ended = parked_add(set, stack)))
        discard(context, ended);
    return stack;
}

void parked_copy(struct parked_stacks *to, const struct parked_stacks *from,
                 struct parked_stack *(*copy)(void *context, const struct parked_stack *stack), void *context)
{
    for (const struct parked_stack *stack = highest_below(from, UINT64_MAX); stack;
         stack = highest_below(from, stack->sp)) {
        struct parked_stack *added = copy(context, stack);
        if (!added)
            break;
        to->serial = stack->serial - 1;
        parked_add(to, added);
    }
    to->serial = from->serial;
}

void parked_clear(struct parked_stacks *set, parked_visitor *discard, void *context)
{
    while (set->root)
        discard(context, remove_at(set, set->root->sp));
}
