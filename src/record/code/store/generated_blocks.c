#include "record/code/store/generated_blocks.h"

#include "record/code/store/links.h"
#include "record/code/store/profile.h"

enum { STEADY_RUNS = 1 << 16 }; /* Code that keeps changing has to run so often to turn hot. */

static struct target *target_of(const struct cached_block *block)
{
    return region_target(block->region, block->block.pc, block->mode);
}

bool generated_block_is_in_use(const struct block_table *table, const struct cached_block *block)
{
    if (block->is_hot)
        return !cached_hot_state(block_table_at(table, cached_hot_state(block)->first_id))->is_replaced;
    return target_of(block)->block == block->log_id;
}

static void discard_version(const struct block_table *table, struct cached_block *version)
{
    cached_hot_state(version)->is_replaced = true;
    links_remove_block(table, version);
}

static void unsettle(const struct cached_block *block)
{
    for (unsigned i = 0; i < block->block.exit_count; i++)
        block->exits[i].settled = false;
}

void generated_block_discard(const struct block_table *table, struct cached_block *block, bool has_changed)
{
    if (!generated_block_is_in_use(table, block))
        return;
    struct target *target = target_of(block);
    if (block->is_hot) {
        discard_version(table, block_table_at(table, cached_hot_state(block)->first_id));
        unsettle(block_table_at(table, target->block));
        return;
    }
    if (has_changed && !target_is_unsteady(target))
        target->changes++;
    while (target->versions)
        discard_version(table, block_table_at(table, target->versions));
    links_remove_block(table, block);
}

void generated_block_revive(const struct block_table *table, struct cached_block *block)
{
    unsettle(block);
    for (unsigned i = 0; i < block->block.exit_count; i++)
        block->exits[i].runs = 0;
    links_restore_short_block(table, block);
}

bool generated_block_is_current(const struct cached_block *cached)
{
    const struct block *block = &cached->block;
    for (unsigned i = 0; i < block->instruction_count; i++)
        if (!region_has_bytes(cached->region, instruction_pc(block, i), instruction_code(block, i),
                              block->instructions[i].length))
            return false;
    return true;
}

/* A block has one module, and each named function of generated code is a module. */
bool block_can_join(const struct block_table *table, const struct cached_block *block,
                    const struct cached_block *first)
{
    if (!block->region->changeable)
        return true;
    const struct target *target = target_of(block);
    return target->block && block->block.module == first->block.module &&
           (block->is_hot || !target_is_unsteady(target) || profile_runs(table, block) >= STEADY_RUNS) &&
           generated_block_is_current(block);
}
