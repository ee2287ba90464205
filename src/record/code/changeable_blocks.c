#include "record/code/changeable_blocks.h"

#include "record/code/store/generated_blocks.h"
#include "record/code/store/links.h"

/* Equal code is translated again where its name may prove to differ, but only so often. */
enum { KEPT_VERSIONS = 4, MOST_RENEWALS = 16, FEATURES = FEATURE_CHECK | FEATURE_ENTRY };

struct block_versions {
    unsigned count;
    uint32_t kept[KEPT_VERSIONS];
};

/* What a block must have been made for. */
struct block_name {
    uint32_t module;
    uint64_t epoch;
};

struct changeable_blocks {
    struct block_maker *maker;
    struct block_table *table;
    GHashTable *versions; /* By target_key. */
};

struct changeable_blocks *changeable_blocks_new(struct block_maker *maker, struct block_table *table)
{
    struct changeable_blocks *blocks = g_new(struct changeable_blocks, 1);
    *blocks = (struct changeable_blocks){maker, table, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return blocks;
}

void changeable_blocks_free(struct changeable_blocks *blocks)
{
    g_hash_table_destroy(blocks->versions);
    g_free(blocks);
}

static void discard_outdated_versions(const struct block_table *table, const struct target *target)
{
    for (uint32_t log_id = target->versions; log_id;) {
        struct cached_block *version = block_table_at(table, log_id);
        log_id = version->next_version;
        if (!generated_block_is_current(version))
            generated_block_discard(table, version, true);
    }
}

static void offer(const struct block_table *table, struct region *region, const struct target *target)
{
    const struct cached_block *best = links_best_block(table, target, FEATURES, 0);
    if (best)
        buffer_put(&region->offers[best->mode],
                   &(struct offer){(uint32_t)(best->block.pc - region->start), best->entry_offset},
                   sizeof(struct offer));
}

/* For a region that had been forgotten. If functions have names, any block may have a new one, so each has
 * to be asked for again. */
static void review_region(const struct block_table *table, const struct code_source *source)
{
    struct region *region = source->region;
    bool has_changed =
        region->is_compared ? region_has_lost_bytes(region) : space_refresh_region(source->space, region);
    bool has_names = space_has_generated_names(source->space);
    region->has_returned = false;
    for (unsigned mode = 0; mode < MODES; mode++)
        region->offers[mode].size = 0;
    for (uint32_t i = 0; i < region->targets.capacity; i++) {
        const struct target *target = &region->targets.targets[i];
        struct cached_block *block = target->block ? block_table_at(table, target->block) : NULL;
        if (!block)
            continue;
        bool is_outdated = has_changed && !generated_block_is_current(block);
        if (is_outdated || has_names)
            generated_block_discard(table, block, is_outdated);
        else if (has_changed)
            discard_outdated_versions(table, target);
        offer(table, region, target);
    }
}

static struct block_versions *versions_of(struct changeable_blocks *blocks, uint64_t guest_pc, unsigned mode)
{
    void *key = GSIZE_TO_POINTER(target_key(guest_pc, mode));
    struct block_versions *versions = g_hash_table_lookup(blocks->versions, key);
    if (!versions) {
        versions = g_new0(struct block_versions, 1);
        g_hash_table_insert(blocks->versions, key, versions);
    }
    return versions;
}

/* One that has turned hot has lost its entry, and keeps its name. */
static bool has_name(const struct cached_block *block, struct block_name name,
                     const struct block_versions *versions)
{
    return block->block.module == name.module &&
           (cached_generated_state(block)->epoch == name.epoch || versions->count >= MOST_RENEWALS ||
            !(block->features & FEATURE_ENTRY));
}

/* NULL if the blocks that the pc has will not do. */
static struct cached_block *find_in_use(const struct block_table *table, const struct code_source *source,
                                        uint64_t guest_pc, struct block_name name,
                                        const struct block_versions *versions)
{
    struct target *target = region_target(source->region, guest_pc, source->mode);
    if (!target->block)
        return NULL;
    struct cached_block *block = block_table_at(table, target->block);
    bool holds = code_source_holds(source, &block->block, guest_pc);
    if (!holds || !has_name(block, name, versions)) {
        generated_block_discard(table, block, !holds);
        return NULL;
    }
    if (source->region->is_compared)
        discard_outdated_versions(table, target);
    struct cached_block *best = links_best_block(table, target, FEATURES, 0);
    if (best)
        links_aim_waiting(table, target, best);
    return best;
}

static struct cached_block *find_kept(const struct block_table *table, const struct code_source *source,
                                      struct block_name name, const struct block_versions *versions)
{
    for (unsigned i = 0; i < MIN(versions->count, KEPT_VERSIONS); i++) {
        struct cached_block *kept = block_table_at(table, versions->kept[i]);
        if (kept->region == source->region && kept->features == FEATURES && has_name(kept, name, versions) &&
            code_source_holds(source, &kept->block, kept->block.pc)) {
            generated_block_revive(table, kept);
            return kept;
        }
    }
    return NULL;
}

/* The hot blocks that start with a short one are named with it. */
static void rename_block(void *table, uint32_t log_id, uint32_t module, GArray *renamings)
{
    for (; log_id; log_id = cached_generated_state(block_table_at(table, log_id))->next_namesake) {
        const struct block *block = block_table_lookup(table, log_id);
        if (block)
            g_array_append_vals(renamings, &(struct block_renaming){block->id, module}, 1);
    }
}

enum translate_status changeable_blocks_find(struct changeable_blocks *blocks,
                                             const struct code_source *source, uint64_t guest_pc,
                                             struct cached_block **out)
{
    struct block_name name = {.module = source->region->module.id};
    struct generated_names *names = name.module == NO_MODULE ? space_generated_names(source->space) : NULL;
    if (names) {
        name.module = generated_names_module(names, guest_pc);
        name.epoch = generated_names_epoch(names);
    }
    if (source->region->has_returned)
        review_region(blocks->table, source);
    struct block_versions *versions = versions_of(blocks, guest_pc, source->mode);
    if ((*out = find_in_use(blocks->table, source, guest_pc, name, versions)) ||
        (*out = find_kept(blocks->table, source, name, versions)))
        return TRANSLATE_OK;
    enum translate_status status = block_maker_translate(blocks->maker, source, guest_pc, FEATURES, out);
    if (status != TRANSLATE_OK)
        return status;
    (*out)->block.module = name.module;
    cached_generated_state(*out)->epoch = name.epoch;
    if (names)
        generated_names_add_block(names, &(*out)->block, (*out)->log_id, rename_block, blocks->table);
    versions->kept[versions->count++ % KEPT_VERSIONS] = (*out)->log_id;
    links_add_short_block(blocks->table, *out);
    return TRANSLATE_OK;
}

/* Other hot blocks may hold the old bytes too, and new ones must not be made from those. */
void changeable_blocks_note_change(struct changeable_blocks *blocks, struct code_space *space,
                                   uint32_t log_id, uint64_t guest_pc)
{
    struct cached_block *block = block_table_at(blocks->table, log_id);
    if (!block->region->is_compared || block->region != space_known_region(space, guest_pc))
        return;
    if (block->is_hot)
        space_refresh_page(space, block->region, guest_pc);
    generated_block_discard(blocks->table, block, true);
}
