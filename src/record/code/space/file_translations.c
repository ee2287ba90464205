#include "record/code/space/file_translations.h"

#include <glib.h>

struct file_translations {
    _Atomic int64_t *budget_bytes;
    GMutex lock;
    GHashTable *translations; /* By offset and variant. */
};

struct file_translations *file_translations_new(_Atomic int64_t *budget_bytes)
{
    struct file_translations *kept = g_new(struct file_translations, 1);
    kept->budget_bytes = budget_bytes;
    kept->translations = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_mutex_init(&kept->lock);
    return kept;
}

void file_translations_free(struct file_translations *kept)
{
    g_hash_table_destroy(kept->translations);
    g_mutex_clear(&kept->lock);
    g_free(kept);
}

static void *key_of(uint64_t offset, unsigned variant)
{
    g_assert(variant < TRANSLATION_VARIANTS);
    return GSIZE_TO_POINTER(offset * TRANSLATION_VARIANTS + variant);
}

const struct translation *file_translations_find(struct file_translations *kept, uint64_t offset,
                                                 unsigned variant)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&kept->lock);
    return g_hash_table_lookup(kept->translations, key_of(offset, variant));
}

const struct translation *file_translations_add(struct file_translations *kept, uint64_t offset,
                                                unsigned variant, const struct translation *translation)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&kept->lock);
    void *key = key_of(offset, variant);
    if (*kept->budget_bytes < 0 || g_hash_table_contains(kept->translations, key))
        return NULL;
    struct translation *copy = translation_clone(translation);
    *kept->budget_bytes -= (int64_t)translation_size_bytes(translation);
    g_hash_table_insert(kept->translations, key, copy);
    return copy;
}
