#include "record/code/store/links.h"

static bool suits(const struct cached_block *block, unsigned features, uint16_t known)
{
    return (block->features & features) == features && !(block->assumed & ~known);
}

struct cached_block *links_best_block(const struct block_table *table, const struct target *target,
                                      unsigned features, uint16_t known)
{
    struct cached_block *best = NULL;
    for (uint32_t log_id = target->versions; log_id; log_id = block_table_at(table, log_id)->next_version) {
        struct cached_block *version = block_table_at(table, log_id);
        if (suits(version, features, known) &&
            (!best || __builtin_popcount(version->assumed) > __builtin_popcount(best->assumed)))
            best = version;
    }
    if (!best && target->block && suits(block_table_at(table, target->block), features, known))
        best = block_table_at(table, target->block);
    return best;
}

void links_aim_exits(const struct block_table *table, const struct cached_block *block)
{
    struct region *region = block->region;
    for (const struct cached_exit *exit = block->exits; exit < block->exits + block->block.exit_count;
         exit++) {
        if (!exit->patch_offset)
            continue;
        uint64_t target_pc = block->block.pc + (uint64_t)exit->target_offset;
        struct target *target = region_target(region, target_pc, block->mode);
        const struct cached_block *best = links_best_block(table, target, exit->features, exit->known);
        if (best) {
            arena_link(region->arena, exit->patch_offset, best->body_offset);
        } else {
            target->wanted_features |= exit->features;
            target_table_push_link(&region->targets, target, exit->patch_offset);
        }
    }
}

void links_aim_waiting(struct target *target, const struct cached_block *block)
{
    while (target->waiting)
        arena_link(block->arena, target_table_pop_link(&block->region->targets, target), block->body_offset);
}

void links_add_short_block(const struct block_table *table, const struct cached_block *block)
{
    g_assert(block->region && block->arena == block->region->arena);
    struct target *target = region_target(block->region, block->block.pc, block->mode);
    target->block = block->log_id;
    links_aim_waiting(target, block);
    links_aim_exits(table, block);
}
