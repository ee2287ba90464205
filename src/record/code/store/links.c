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

/* In a list, a link goes by the id of its block * EXIT_NUMBERS plus its exit. */
static uint32_t link_of(const struct cached_block *block, unsigned exit)
{
    return block->log_id * EXIT_NUMBERS + exit;
}

static struct cached_exit *exit_of(const struct block_table *table, uint32_t link)
{
    return &block_table_at(table, link / EXIT_NUMBERS)->exits[link % EXIT_NUMBERS];
}

static uint32_t *incoming_of(struct cached_block *block)
{
    return block->is_hot ? &cached_hot_state(block)->first_incoming : &block->first_incoming;
}

/* The link must be in no list. */
static void aim(const struct block_table *table, uint32_t link, struct cached_block *target)
{
    struct cached_exit *exit = exit_of(table, link);
    arena_link(target->arena, exit->patch_offset, target->body_offset);
    exit->next_incoming = *incoming_of(target);
    *incoming_of(target) = link;
}

static void aim_at_stop(const struct block_table *table, uint32_t link, bool bypasses)
{
    const struct cached_block *block = block_table_at(table, link / EXIT_NUMBERS);
    arena_link(block->arena, exit_of(table, link)->patch_offset,
               *cached_stop_offset(block, link % EXIT_NUMBERS) - (bypasses ? LINK_BYPASS_BYTES : 0));
}

static void aim_exits(const struct block_table *table, const struct cached_block *block)
{
    struct region *region = block->region;
    for (unsigned number = 0; number < block->block.exit_count; number++) {
        const struct cached_exit *exit = &block->exits[number];
        if (!exit->patch_offset)
            continue;
        uint64_t target_pc = block->block.pc + (uint64_t)exit->target_offset;
        struct target *target = region_target(region, target_pc, block->mode);
        struct cached_block *best = links_best_block(table, target, exit->features, exit->known);
        if (target_is_unsteady(target)) {
            aim_at_stop(table, link_of(block, number), true);
        } else if (best) {
            aim(table, link_of(block, number), best);
        } else {
            target->wanted_features |= exit->features;
            target_table_push_link(&region->targets, target, link_of(block, number));
        }
    }
}

void links_aim_waiting(const struct block_table *table, struct target *target, struct cached_block *block)
{
    while (target->waiting)
        aim(table, target_table_pop_link(&block->region->targets, target), block);
}

/* Aims the links that lead to one block at another of the same pc, if that suits them. */
static void hand_over(const struct block_table *table, struct cached_block *from, struct cached_block *to)
{
    for (uint32_t *place = incoming_of(from); *place;) {
        uint32_t link = *place;
        struct cached_exit *exit = exit_of(table, link);
        if (suits(to, exit->features, exit->known)) {
            *place = exit->next_incoming;
            aim(table, link, to);
        } else {
            place = &exit->next_incoming;
        }
    }
}

void links_restore_short_block(const struct block_table *table, struct cached_block *block)
{
    g_assert(block->region && block->arena == block->region->arena);
    struct target *target = region_target(block->region, block->block.pc, block->mode);
    if (target->block)
        hand_over(table, block_table_at(table, target->block), block);
    target->block = block->log_id;
    links_aim_waiting(table, target, block);
}

void links_add_short_block(const struct block_table *table, struct cached_block *block)
{
    links_restore_short_block(table, block);
    aim_exits(table, block);
}

static void unlist_version(const struct block_table *table, const struct cached_block *version)
{
    uint32_t *place = &region_target(version->region, version->block.pc, 0)->versions;
    while (*place != version->log_id)
        place = &block_table_at(table, *place)->next_version;
    *place = version->next_version;
}

void links_remove_block(const struct block_table *table, struct cached_block *block)
{
    struct target *target = region_target(block->region, block->block.pc, block->mode);
    if (block->is_hot)
        unlist_version(table, block);
    else
        target->block = 0;
    for (uint32_t *first = incoming_of(block), link; (link = *first);) {
        struct cached_exit *exit = exit_of(table, link);
        *first = exit->next_incoming;
        exit->settled = false;
        aim_at_stop(table, link, target_is_unsteady(target));
        if (!target_is_unsteady(target))
            target_table_push_link(&block->region->targets, target, link);
    }
}

void links_add_version(const struct block_table *table, struct cached_block *version)
{
    struct target *target = region_target(version->region, version->block.pc, 0);
    version->next_version = target->versions;
    target->versions = version->log_id;
    if (target->block)
        hand_over(table, block_table_at(table, target->block), version);
    for (unsigned i = 0; i < cached_hot_state(version)->sibling_count; i++)
        aim_exits(table, block_table_at(table, version->log_id + i));
}

void links_replace_version(const struct block_table *table, struct cached_block *old,
                           struct cached_block *successor)
{
    unlist_version(table, old);
    links_add_version(table, successor);
    hand_over(table, old, successor);
}

static bool leads_to(const struct cached_exit *exit, const struct cached_block *block)
{
    return exit->patch_offset + 4 + load_u32(block->arena->memory + exit->patch_offset) == block->body_offset;
}

/* NULL if the link is still waiting. */
static struct cached_block *find_aimed_block(const struct block_table *table, const struct target *target,
                                             const struct cached_exit *exit)
{
    for (uint32_t log_id = target->versions; log_id; log_id = block_table_at(table, log_id)->next_version)
        if (leads_to(exit, block_table_at(table, log_id)))
            return block_table_at(table, log_id);
    struct cached_block *block = target->block ? block_table_at(table, target->block) : NULL;
    return block && leads_to(exit, block) ? block : NULL;
}

void links_aim_anew(const struct block_table *table, const struct cached_block *block, unsigned exit,
                    struct cached_block *version)
{
    struct cached_block *old =
        find_aimed_block(table, region_target(version->region, version->block.pc, 0), &block->exits[exit]);
    if (!old || old == version)
        return;
    uint32_t link = link_of(block, exit), *place = incoming_of(old);
    while (*place != link)
        place = &exit_of(table, *place)->next_incoming;
    *place = block->exits[exit].next_incoming;
    aim(table, link, version);
}
