#include "record/code/hot_blocks.h"

#include "record/code/hot_path.h"
#include "record/code/store/links.h"

enum { MAX_VERSIONS = 6 }; /* Of one pc. */

/* NULL if the code there has not run enough. */
static struct cached_block *add_version(struct block_maker *maker, const struct block_table *table,
                                        struct region *region, uint64_t start_pc, unsigned features,
                                        uint16_t assumed)
{
    struct hot_path path;
    hot_path_find(&path, table, region, start_pc);
    struct cached_block *version =
        block_maker_translate_path(maker, region, &path, features | FEATURE_CHECK, assumed);
    if (!version)
        return NULL;
    struct target *target = region_target(region, start_pc, 0);
    version->next_version = target->versions;
    target->versions = version->log_id;
    links_aim_exits(table, version);
    return version;
}

static unsigned count_versions(const struct block_table *table, const struct target *target)
{
    unsigned count = 0;
    for (uint32_t log_id = target->versions; log_id; log_id = block_table_at(table, log_id)->next_version)
        count++;
    return count;
}

static void improve_entry(struct block_maker *maker, const struct block_table *table,
                          struct cached_block *block)
{
    if (!add_version(maker, table, block->region, block->block.pc, FEATURE_ENTRY, 0))
        return;
    arena_retire_entry(block->arena, block->entry_offset);
    block->features &= ~FEATURE_ENTRY;
}

static void improve_link(struct block_maker *maker, const struct block_table *table,
                         const struct cached_block *block, struct cached_exit *exit)
{
    uint64_t target_pc = block->block.pc + (uint64_t)exit->target_offset;
    const struct target *target = region_target(block->region, target_pc, 0);
    const struct cached_block *best = links_best_block(table, target, FEATURE_CHECK, exit->known);
    bool has_room = count_versions(table, target) < MAX_VERSIONS;
    if (!best || !best->is_hot || (best->assumed != exit->known && has_room))
        best = add_version(maker, table, block->region, target_pc, 0, has_room ? exit->known : 0);
    if (!best)
        return;
    arena_link(block->arena, exit->patch_offset, best->body_offset);
    exit->settled = true;
}

void hot_blocks_improve(struct block_maker *maker, const struct block_table *table, uint32_t header)
{
    struct cached_block *block = block_table_at(table, header >> 8);
    struct cached_exit *exit = &block->exits[header >> 4 & 15];
    struct region *region = block->region;
    bool usable =
        region->references > 0 && !block->arena->retired && block_table_next_id(table) < LOG_BLOCK_LIMIT;
    if (usable && region->dormancy.is_dormant)
        buffer_put(&region->dormancy.hot_exits, &header, sizeof header);
    else if (usable && !block->is_hot && (block->features & FEATURE_ENTRY))
        improve_entry(maker, table, block);
    else if (usable && exit->patch_offset && !exit->settled)
        improve_link(maker, table, block, exit);
    else
        exit->settled = true;
}
