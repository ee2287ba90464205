/* parked_stacks.h: the stacks of one address space that threads have left, ordered by address.
 *
 * Nothing tells when a coroutine has ended, so a stack stays here until its memory serves another. The number
 * of them is thus bounded by the addresses that the program has used for stacks, and not by its number of
 * coroutines. The caller owns each `struct parked_stack`, and uses a set from one thread at a time. */
#ifndef FURROW_STACKS_PARKED_PARKED_STACKS_H
#define FURROW_STACKS_PARKED_PARKED_STACKS_H

#include <stdbool.h>
#include <stdint.h>

/* Where threads have come onto a stack. Both are 0 for the stack that a thread starts on. */
struct stack_entries {
    uint64_t first_sp, latest_sp;
};

struct parked_stack {
    struct parked_stack *children[2]; /* The lower, then the higher. */
    uint64_t serial;                  /* Of stacks that overlap, the one with the highest is real. */
    uint64_t sp;                      /* As it was left. */
    struct stack_entries entries;
    void *frames;
};

/* All zeros is empty. */
struct parked_stacks {
    struct parked_stack *root;
    uint64_t serial;
};

/* Whether the return address of one of the calls lies from `low` to `high`, both included. */
typedef bool slot_test(void *frames, uint64_t low, uint64_t high);
typedef void parked_visitor(void *context, struct parked_stack *stack);

/* Returns the stack with the same sp that it replaces, or NULL. */
struct parked_stack *parked_add(struct parked_stacks *set, struct parked_stack *stack);

enum arrival {
    ARRIVAL_RESUMES,  /* Where the stack was left, or at one of its calls. */
    ARRIVAL_REENTERS, /* Where it was entered last, so the calls from there down are over. */
    ARRIVAL_RESTARTS, /* Where it was entered first, so all its calls are over. */
};

/* Removes and returns the stack that a thread with that sp has come to, or NULL. */
struct parked_stack *parked_take(struct parked_stacks *set, uint64_t sp, slot_test *has_slot,
                                 enum arrival *arrival);

/* For an sp that was computed, and has come to no stack by those rules: code may make room on a parked stack
 * before it goes there, as Go does for a callback from C. Removes and returns that stack, or NULL. */
struct parked_stack *parked_take_near(struct parked_stacks *set, uint64_t sp, enum arrival *arrival);

/* The program has copied a stack to other memory. */
struct stack_move {
    uint64_t old_start, old_end, new_start, new_end;
};

static inline uint64_t stack_move_apply(const struct stack_move *move, uint64_t address)
{
    return address >= move->old_start && address < move->old_end ? address + move->new_end - move->old_end
                                                                 : address;
}

/* Returns the stack that has moved, or NULL; the caller moves its frames. Others that lay in the old or the
 * new memory are removed, and passed to `discard`. */
struct parked_stack *parked_move(struct parked_stacks *set, const struct stack_move *move,
                                 parked_visitor *discard, void *context);

/* Makes the empty set `to` a copy. `copy` returns a new stack with the same fields, or NULL to give up. */
void parked_copy(struct parked_stacks *to, const struct parked_stacks *from,
                 struct parked_stack *(*copy)(void *context, const struct parked_stack *stack),
                 void *context);
void parked_clear(struct parked_stacks *set, parked_visitor *discard, void *context);

#endif
