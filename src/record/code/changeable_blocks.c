#include "record/code/changeable_blocks.h"

/* Equal code is translated again where its name may prove to differ, but only so often. */
enum { KEPT_VERSIONS = 4, MOST_RENEWALS = 16 };

struct block_versions {
    unsigned count;
    struct cached_block *kept[KEPT_VERSIONS];
    uint64_t epochs[KEPT_VERSIONS];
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

enum translate_status changeable_blocks_find(struct changeable_blocks *blocks,
                                             const struct code_source *source, uint64_t guest_pc,
                                             struct cached_block **out)
{
    void *key = GSIZE_TO_POINTER(target_key(guest_pc, source->mode));
    struct block_versions *versions = g_hash_table_lookup(blocks->versions, key);
    if (!versions) {
        versions = g_new0(struct block_versions, 1);
        g_hash_table_insert(blocks->versions, key, versions);
    }
    uint32_t module = source->region->module.id;
    struct generated_names *names = module == NO_MODULE ? space_generated_names(source->space) : NULL;
    module = names ? generated_names_module(names, guest_pc) : module;
    uint64_t epoch = names ? generated_names_epoch(names) : 0;
    for (unsigned i = 0; i < MIN(versions->count, KEPT_VERSIONS); i++) {
        struct cached_block *kept = versions->kept[i];
        if (!kept->arena->retired && kept->block.module == module &&
            kept->block.bias == source->region->module.bias &&
            (versions->epochs[i] == epoch || versions->count >= MOST_RENEWALS) &&
            code_source_holds(source, &kept->block, guest_pc)) {
            *out = kept;
            return TRANSLATE_OK;
        }
    }
    enum translate_status status =
        block_maker_translate(blocks->maker, source, guest_pc, FEATURE_CHECK | FEATURE_ENTRY, out);
    if (status != TRANSLATE_OK)
        return status;
    (*out)->block.module = module;
    if (names)
        generated_names_add_block(names, &(*out)->block, (*out)->log_id, block_table_lookup, blocks->table);
    versions->epochs[versions->count % KEPT_VERSIONS] = epoch;
    versions->kept[versions->count++ % KEPT_VERSIONS] = *out;
    return TRANSLATE_OK;
}
