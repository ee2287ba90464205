#include "analysis/heap/string_searches.h"

enum {
    SHORTEST_VECTOR_BYTES = 16,
    MASKED_VECTOR_BYTES = 32,
    READ_AHEAD_BYTES = 256, /* Four of the widest vectors. */
};

void search_state_advance(struct search_state *state, const struct batch *batch)
{
    if (!batch->flow.run_count)
        return;
    enum transfer transfer = batch_last_transfer(batch);
    run_history_extend(&state->history, batch, transfer);
    if (transfer < TRANSFER_CALL)
        return;
    state->has_searched = false;
    state->blocks[0].end = state->blocks[1].end = 0;
}

/* As it was when the instruction first ran. */
static enum extent usual_extent(struct string_searches *searches, const struct search_state *state,
                                const struct batch *batch, size_t index)
{
    uint64_t pc = batch->accesses.pc[index];
    uint64_t *extent = map64_at(&searches->extents, pc ^ (uint64_t)batch->image << 47);
    if (!*extent) {
        enum owner owner =
            library_owner(searches->library, scan_code_address(searches->scan, batch->image, pc));
        *extent =
            1 + (owner == OWNER_LIBC ? string_read_extent(searches->trace, batch, index, &state->history)
                                     : EXTENT_ALL);
    }
    return (enum extent)(*extent - 1);
}

bool string_searches_have(struct string_searches *searches, const struct search_state *state,
                          const struct batch *batch, size_t index)
{
    /* A loop may branch between a load and its comparison, but a function's first search never does. */
    return (state->has_searched && batch->accesses.size[index] >= SHORTEST_VECTOR_BYTES) ||
           usual_extent(searches, state, batch, index) != EXTENT_ALL;
}

static bool starts_at_argument(enum extent extent, const struct batch *batch, size_t index)
{
    return extent == EXTENT_FIRST_BYTE ||
           (extent == EXTENT_FIRST_LANE && string_read_is_first_lane(batch, index));
}

/* Whether the function searches this block, rather than one just beside it. */
static bool is_searched(struct search_state *state, const struct heap_block *block, uint64_t address,
                        bool is_argument)
{
    bool is_beside = false;
    for (size_t i = 0; i < G_N_ELEMENTS(state->blocks); i++) {
        const struct searched_block *known = &state->blocks[i];
        if (known->end && known->start == block->address)
            return true;
        is_beside |= known->end && address + READ_AHEAD_BYTES > known->start &&
                     address < known->end + READ_AHEAD_BYTES;
    }
    if (is_beside && !is_argument)
        return false;
    state->blocks[1] = state->blocks[0];
    state->blocks[0] = (struct searched_block){block->address, heap_block_limit(block)};
    return true;
}

bool string_searches_take(struct string_searches *searches, struct search_state *state,
                          const struct process_heap *heap, const struct batch *batch, size_t index,
                          const struct heap_access *access)
{
    enum extent extent = usual_extent(searches, state, batch, index);
    bool is_argument = starts_at_argument(extent, batch, index);
    const struct heap_block *block =
        process_heap_live_in(heap, access->address, access->address + access->size);
    bool starts_in_block = block && access->address - block->address < block->size;
    state->has_searched = true;
    /* Which lane of a masked read is its first is only a guess. */
    if (is_argument && !starts_in_block &&
        (extent == EXTENT_FIRST_BYTE ||
         !process_heap_live_in(heap, access->address - MASKED_VECTOR_BYTES + 1, access->address)))
        return string_read_extent(searches->trace, batch, index, &state->history) == extent;
    if (block && is_searched(state, block, access->address, is_argument))
        heap_access_count(access, block);
    return false;
}
