/* links.c: puts translations into arenas, and links them. */
#include "record/code/code_cache_private.h"

static unsigned find_hooks(void *context, uint64_t guest_pc, const struct decoded *instruction,
                           struct hook *hooks)
{
    const struct setting *setting = context;
    const struct placed_module *module = &setting->region->module;
    return hooks_find(setting->cache->recorder->hooks, module->hooks,
                      (struct code_address){module->id, guest_pc - module->bias}, instruction, setting->mode,
                      hooks);
}

struct translate_request blocks_request(const struct setting *setting, uint64_t guest_pc, unsigned features)
{
    const struct region *region = setting->region;
    return (struct translate_request){.guest_pc = guest_pc,
                                      .features = features,
                                      .style = setting->cache->styles[setting->mode],
                                      .find_hooks = setting->cache->selected ? find_hooks : NULL,
                                      .hook_context = (void *)setting,
                                      .region_start = region->start,
                                      .region_end = region->end,
                                      .changeable = region->changeable,
                                      .arena_start = region->arena->address,
                                      .arena_end = region->arena->address + ARENA_BYTES};
}

static struct cached_exit *describe_exits(struct pool *pool, const struct translation *translation,
                                          uint32_t hot_offset)
{
    size_t size_bytes = translation->block.exit_count * sizeof(struct cached_exit);
    struct cached_exit *exits = memset(pool_take(pool, size_bytes), 0, size_bytes);
    for (unsigned i = 0; i < translation->link_count; i++) {
        const struct link *link = &translation->links[i];
        exits[link->exit].target_offset = link->target_offset;
        exits[link->exit].patch_offset = hot_offset + link->patch_offset;
        exits[link->exit].known = link->known;
        exits[link->exit].features = link->features;
    }
    return exits;
}

struct cached_block *blocks_install(const struct setting *setting, const struct translation *translation,
                                    uint64_t guest_pc, bool lasts)
{
    struct code_cache *cache = setting->cache;
    struct region *region = setting->region;
    uint32_t log_id = cache->next_log_id;
    uint32_t hot_offset = arena_install(region->arena, translation, guest_pc, log_id,
                                        region->module.segment ? &region->legacy.fixups : NULL);
    if (!hot_offset)
        return NULL;
    if (!region->changeable && !region->has_blocks) {
        region->has_blocks = true;
        g_ptr_array_add(cache->regions, region);
    }
    if (!cache->blocks[log_id / BLOCKS_A_PAGE])
        cache->blocks[log_id / BLOCKS_A_PAGE] =
            g_aligned_alloc(BLOCKS_A_PAGE, sizeof(struct cached_block), _Alignof(struct cached_block));
    const struct block *shape = &translation->block;
    struct cached_block *cached = blocks_at(cache, log_id);
    *cached = (struct cached_block){.block = *shape,
                                    .exits = describe_exits(&cache->pool, translation, hot_offset),
                                    .region = region->changeable ? NULL : region,
                                    .arena = region->arena,
                                    .log_id = log_id,
                                    .entry_offset = hot_offset + translation->entry_offset,
                                    .body_offset = hot_offset + translation->body_offset,
                                    .features = translation->features,
                                    .mode = (uint8_t)setting->mode};
    if (!lasts)
        block_move_arrays(&cached->block, pool_take(&cache->pool, block_array_bytes(shape)));
    struct tally *tallies = shape->exit_count <= NEAR_TALLIES
                                ? cached->near_tallies
                                : pool_take(&cache->pool, shape->exit_count * sizeof *tallies);
    block_tally(shape, tallies);
    cached->block.tallies = tallies;
    cached->block.pc = guest_pc;
    cached->block.module = region->module.id;
    cached->block.bias = region->module.bias;
    if (region->module.segment)
        legacy_note_block(cache, cached);
    if (cached->region && (cached->features & FEATURE_ENTRY) && guest_pc - region->start <= UINT32_MAX)
        buffer_put(&region->offers[setting->mode],
                   &(struct offer){(uint32_t)(guest_pc - region->start), cached->entry_offset},
                   sizeof(struct offer));
    atomic_store_explicit(&cache->next_log_id, log_id + 1, memory_order_release);
    return cached;
}

static bool suits(const struct cached_block *block, unsigned features, uint16_t known)
{
    return (block->features & features) == features && !(block->assumed & ~known);
}

struct cached_block *blocks_best(const struct code_cache *cache, const struct target *target,
                                 unsigned features, uint16_t known)
{
    struct cached_block *best = NULL;
    for (uint32_t log_id = target->versions; log_id; log_id = blocks_at(cache, log_id)->next_version) {
        struct cached_block *version = blocks_at(cache, log_id);
        if (suits(version, features, known) &&
            (!best || __builtin_popcount(version->assumed) > __builtin_popcount(best->assumed)))
            best = version;
    }
    if (!best && target->block && suits(blocks_at(cache, target->block), features, known))
        best = blocks_at(cache, target->block);
    return best;
}

void blocks_link(struct code_cache *cache, const struct cached_block *block)
{
    struct region *region = block->region;
    for (const struct cached_exit *exit = block->exits; exit < block->exits + block->block.exit_count;
         exit++) {
        if (!exit->patch_offset)
            continue;
        uint64_t target_pc = block->block.pc + (uint64_t)exit->target_offset;
        struct target *target = region_target(region, target_pc, block->mode);
        const struct cached_block *best = blocks_best(cache, target, exit->features, exit->known);
        if (best) {
            arena_link(region->arena, exit->patch_offset, best->body_offset);
            continue;
        }
        struct waiting_link waiting = {exit->patch_offset, target->waiting};
        target->waiting = region->waiting->len;
        target->wanted_features |= exit->features;
        g_array_append_val(region->waiting, waiting);
    }
}

void blocks_aim_waiting(struct region *region, struct target *target, const struct cached_block *block)
{
    while (target->waiting) {
        const struct waiting_link *link =
            &g_array_index(region->waiting, struct waiting_link, target->waiting);
        arena_link(region->arena, link->patch_offset, block->body_offset);
        target->waiting = link->next;
    }
}

void blocks_adopt(struct code_cache *cache, struct region *region, struct cached_block *block)
{
    struct target *target = region_target(region, block->block.pc, block->mode);
    target->block = block->log_id;
    blocks_aim_waiting(region, target, block);
    blocks_link(cache, block);
}
