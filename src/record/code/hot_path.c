#include "record/code/hot_path.h"

#include "record/code/store/profile.h"

enum { MAX_CALL_DEPTH = 8 };

#define LEAST_LIKELIHOOD 0.1

struct path_search {
    struct hot_path *path;
    unsigned exit_count, depth;
    bool jumped_back;  /* To the next instruction, rather than calling or returning there. */
    double likelihood; /* Of getting this far. */
    uint64_t return_pcs[MAX_CALL_DEPTH];
};

/* A short loop is unrolled while another round fits. Any other loop gets a block of its own. */
static bool should_end_at(const struct path_search *search, int64_t offset)
{
    const struct hot_path *path = search->path;
    unsigned visits = 0;
    for (unsigned i = 0; i < path->length; i++)
        visits += path->offsets[i] == offset;
    if (offset != 0 || visits == 0)
        return visits > 0 && search->jumped_back;
    return path->length + path->length / visits > SUPERBLOCK_MAX_INSTRUCTIONS / 2 ||
           search->exit_count + search->exit_count / visits >= BLOCK_MAX_EXITS - 1;
}

static bool extend(struct path_search *search, const struct block *block,
                   const struct instruction *instruction)
{
    struct hot_path *path = search->path;
    uint64_t guest_pc = block->pc + (uint64_t)instruction->pc_offset;
    int64_t offset = (int64_t)(guest_pc - path->start_pc);
    path->is_loop |= offset == 0 && path->length > 0;
    if (path->length == SUPERBLOCK_MAX_INSTRUCTIONS || should_end_at(search, offset))
        return false;
    path->code[path->length].bytes = block->code + instruction->code_offset;
    path->code[path->length].length = instruction->length;
    path->offsets[path->length++] = offset;
    search->jumped_back = false;
    enum transfer transfer = instruction->transfer;
    search->exit_count += transfer != TRANSFER_NONE && transfer != TRANSFER_JUMP && transfer != TRANSFER_CALL;
    if (transfer != TRANSFER_CALL && transfer != TRANSFER_INDIRECT_CALL)
        return true;
    if (search->depth == MAX_CALL_DEPTH)
        return false;
    search->return_pcs[search->depth++] = guest_pc + instruction->length;
    return true;
}

/* Adds the likely part of the short block at *guest_pc, and moves that on. False at the path's end. */
static bool follow_block(struct path_search *search, const struct block_table *table, struct region *region,
                         uint64_t *guest_pc)
{
    uint32_t log_id = region_target(region, *guest_pc, 0)->block;
    const struct cached_block *cached = log_id ? block_table_at(table, log_id) : NULL;
    int exit = cached ? profile_likeliest_exit(cached, &search->likelihood) : -1;
    if (exit < 0)
        return false;
    const struct block *block = &cached->block;
    unsigned count = block->exits[exit].instruction_count;
    for (unsigned i = 0; i < count; i++)
        if (!extend(search, block, &block->instructions[i]))
            return false;
    const struct instruction *last = &block->instructions[count - 1];
    search->jumped_back = (last->transfer == TRANSFER_BRANCH || last->transfer == TRANSFER_JUMP) &&
                          cached->exits[exit].target_offset <= last->pc_offset;
    if (cached->exits[exit].patch_offset)
        *guest_pc += (uint64_t)cached->exits[exit].target_offset;
    else if (last->transfer == TRANSFER_RETURN && search->depth > 0)
        *guest_pc = search->return_pcs[--search->depth];
    else if (exit + 1 == block->exit_count && profile_has_favourite(cached))
        *guest_pc = cached->favourite_pc;
    else
        return false;
    return search->likelihood >= LEAST_LIKELIHOOD && search->exit_count < BLOCK_MAX_EXITS - 1;
}

void hot_path_find(struct hot_path *path, const struct block_table *table, struct region *region,
                   uint64_t start_pc)
{
    *path = (struct hot_path){.start_pc = start_pc};
    struct path_search search = {.path = path, .likelihood = 1};
    for (uint64_t guest_pc = start_pc; follow_block(&search, table, region, &guest_pc);)
        continue;
}
