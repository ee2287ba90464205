#include "record/code/changeable_blocks.h"

enum { KEPT_VERSIONS = 4 };

struct block_versions {
    unsigned count;
    struct cached_block *kept[KEPT_VERSIONS];
};

struct changeable_blocks {
    struct block_maker *maker;
    GHashTable *versions; /* By target_key. */
};

struct changeable_blocks *changeable_blocks_new(struct block_maker *maker)
{
    struct changeable_blocks *blocks = g_new(struct changeable_blocks, 1);
    *blocks = (struct changeable_blocks){maker, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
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
    for (unsigned i = 0; i < MIN(versions->count, KEPT_VERSIONS); i++) {
        struct cached_block *kept = versions->kept[i];
        if (!kept->arena->retired && kept->block.module == source->region->module.id &&
            code_source_holds(source, &kept->block, guest_pc)) {
            *out = kept;
            return TRANSLATE_OK;
        }
    }
    enum translate_status status =
        block_maker_translate(blocks->maker, source, guest_pc, FEATURE_CHECK | FEATURE_ENTRY, out);
    if (status == TRANSLATE_OK)
        versions->kept[versions->count++ % KEPT_VERSIONS] = *out;
    return status;
}
