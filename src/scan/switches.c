#include "scan/switches.h"

#include "scan/thread_cursor.h"
#include "symbols/locator.h"

struct space_stacks *space_stacks_new(struct stack_pool *pool)
{
    struct space_stacks *stacks = g_new0(struct space_stacks, 1);
    stacks->pool = pool;
    return stacks;
}

void space_stacks_free(struct space_stacks *stacks)
{
    if (stacks)
        parked_calls_clear(&stacks->parked, stacks->pool);
    g_free(stacks);
}

static bool stands_alone(const struct thread_cursor *cursor)
{
    return trace_info(cursor->context->trace)->recording.has_windows;
}

/* NULL until a stack has been parked. */
static struct space_stacks *known_stacks(struct thread_cursor *cursor)
{
    if (!cursor->parked && !stands_alone(cursor))
        cursor->parked = g_hash_table_lookup(cursor->context->parked, GUINT_TO_POINTER(cursor->space));
    return cursor->parked;
}

void switches_inherit(struct thread_cursor *child, struct space_stacks *stacks)
{
    if (!stacks || known_stacks(child)) {
        space_stacks_free(stacks);
        return;
    }
    child->parked = stacks;
    if (!stands_alone(child))
        g_hash_table_insert(child->context->parked, GUINT_TO_POINTER(child->space), stacks);
}

static struct space_stacks *stacks_of(struct thread_cursor *cursor)
{
    if (!known_stacks(cursor))
        switches_inherit(cursor, space_stacks_new(cursor->context->stacks));
    return cursor->parked;
}

struct space_stacks *switches_copy(struct thread_cursor *cursor)
{
    if (!known_stacks(cursor))
        return NULL;
    struct space_stacks *copy = space_stacks_new(cursor->context->stacks);
    parked_calls_copy(&copy->parked, &cursor->parked->parked);
    return copy;
}

void switches_forget(struct thread_cursor *cursor)
{
    if (cursor->parked && stands_alone(cursor))
        g_clear_pointer(&cursor->parked, space_stacks_free);
}

/* Events alone do not date a chunk well enough: threads hand stacks over with atomic instructions. */
static uint64_t exact_time_ns(struct chunk_position *reading, uint64_t position)
{
    struct prepared_chunk *prepared = reading->prepared;
    if (!prepared->has_stamps && !reading->is_dated)
        timeline_build(&prepared->timeline, decoder_loaded(prepared->decoder), &prepared->plan,
                       &prepared->locks);
    reading->is_dated = true;
    return reading->length ? timeline_time_ns(&prepared->timeline, MIN(position, reading->length - 1))
                           : prepared->chunk->start_ns;
}

bool switches_must_wait(struct thread_cursor *cursor, uint64_t position, const struct stack_switch *change)
{
    if (stands_alone(cursor) || trace_info(cursor->context->trace)->images[cursor->image].thread_count < 2 ||
        (change && !known_stacks(cursor) && call_stack_stays(&cursor->stack, *change)))
        return false;
    if (cursor->switch_wait == SWITCH_IS_DUE) {
        cursor->switch_wait = SWITCH_NOT_AWAITED;
        return false;
    }
    uint64_t time_ns = exact_time_ns(cursor->reading, position);
    if (stacks_of(cursor)->is_ordered && cursor->switch_wait == SWITCH_NOT_AWAITED &&
        time_ns <= cursor->switches_until_ns)
        return false;
    cursor->switch_wait = SWITCH_IS_AWAITED;
    cursor->time_ns = time_ns;
    return true;
}

static bool is_in_borrower(const struct thread_cursor *cursor, struct code_address place)
{
    size_t count = 0;
    const struct symbol *symbols =
        place.module == NO_MODULE ? NULL : trace_symbols(cursor->context->trace, place.module, &count);
    const struct symbol *symbol = symbol_covering(symbols, count, place.address);
    return symbol && name_borrows_stack(symbol->name);
}

bool switches_apply(struct thread_cursor *cursor, struct stack_switch change, struct code_address place)
{
    if (!known_stacks(cursor) && call_stack_stays(&cursor->stack, change))
        return false;
    struct parked_stacks *parked = &stacks_of(cursor)->parked;
    return is_in_borrower(cursor, place) ? call_stack_borrow(&cursor->stack, parked, change)
                                         : call_stack_switch(&cursor->stack, parked, change);
}

bool switches_return_elsewhere(struct thread_cursor *cursor, uint64_t sp)
{
    return known_stacks(cursor) && call_stack_return_elsewhere(&cursor->stack, &cursor->parked->parked, sp);
}

void switches_move(struct thread_cursor *cursor, const struct stack_move *move)
{
    if (known_stacks(cursor))
        parked_calls_move(&cursor->parked->parked, cursor->context->stacks, move);
}
