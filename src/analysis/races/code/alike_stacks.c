#include "analysis/races/code/alike_stacks.h"

#include <glib.h>
#include <xxhash.h>

#include "base/map64.h"

/* The stacks that are alike. Number 0 is the empty stack. */
struct stack_class {
    uint32_t call;   /* The innermost, numbered. */
    uint32_t caller; /* The class of the rest of the first such stack. */
    uint64_t set;    /* A hash of its distinct calls. */
};

struct alike_stacks {
    GArray *classes;
    GArray *by_frame; /* Of numbers; 0 until one is needed. */
    GPtrArray *pending;
    struct map64 call_numbers, class_numbers;
    struct map64 steps; /* The class that a call makes of its caller's. */
};

struct alike_stacks *alike_stacks_new(void)
{
    struct alike_stacks *stacks = g_new(struct alike_stacks, 1);
    *stacks = (struct alike_stacks){.classes = g_array_new(false, true, sizeof(struct stack_class)),
                                    .by_frame = g_array_new(false, true, sizeof(uint32_t)),
                                    .pending = g_ptr_array_new()};
    g_array_set_size(stacks->classes, 1);
    return stacks;
}

void alike_stacks_free(struct alike_stacks *stacks)
{
    g_array_unref(stacks->classes);
    g_array_unref(stacks->by_frame);
    g_ptr_array_unref(stacks->pending);
    map64_clear(&stacks->call_numbers);
    map64_clear(&stacks->class_numbers);
    map64_clear(&stacks->steps);
    g_free(stacks);
}

static struct stack_class class_at(const struct alike_stacks *stacks, uint32_t number)
{
    return g_array_index(stacks->classes, struct stack_class, number);
}

static uint64_t hash_of(uint64_t call, uint64_t seed)
{
    return XXH3_64bits_withSeed(&call, sizeof call, seed);
}

static uint32_t find_class(struct alike_stacks *stacks, uint32_t caller, uint32_t call)
{
    uint32_t outer = caller;
    while (outer && class_at(stacks, outer).call != call)
        outer = class_at(stacks, outer).caller;
    struct stack_class class = {call, caller, class_at(stacks, caller).set ^ (outer ? 0 : hash_of(call, 0))};
    uint64_t *number = map64_at(&stacks->class_numbers, hash_of(call, class.set));
    if (!*number)
        *number = g_array_append_val(stacks->classes, class)->len - 1;
    return (uint32_t)*number;
}

static uint32_t class_of(struct alike_stacks *stacks, uint32_t caller, struct code_address address)
{
    uint64_t *call = map64_at(&stacks->call_numbers, address.address ^ (uint64_t)address.module << 47);
    *call = *call ? *call : stacks->call_numbers.count;
    uint64_t *number = map64_at(&stacks->steps, (uint64_t)caller << 32 | *call);
    if (!*number)
        *number = find_class(stacks, caller, (uint32_t)*call);
    return (uint32_t)*number;
}

uint32_t alike_stacks_number(struct alike_stacks *stacks, const struct call_frame *stack)
{
    if (stack->id >= stacks->by_frame->len) /* Its callers were made before it. */
        g_array_set_size(stacks->by_frame, stack->id + 1);
    uint32_t *by_frame = &g_array_index(stacks->by_frame, uint32_t, 0);
    for (; stack && !by_frame[stack->id]; stack = stack->caller)
        g_ptr_array_add(stacks->pending, (void *)stack);
    uint32_t number = stack ? by_frame[stack->id] : 0;
    while (stacks->pending->len) {
        stack = g_ptr_array_remove_index(stacks->pending, stacks->pending->len - 1);
        number = by_frame[stack->id] = class_of(stacks, number, stack->call);
    }
    return number;
}
