#include "trace/file/frame_buffer.h"

struct shelf {
    GMutex lock;
    GHashTable *entries; /* A set. */
};

struct entry {
    uint64_t offset; /* First, since it is the key. */
    struct buffer frame;
};

static void entry_free(void *entry)
{
    buffer_free(&((struct entry *)entry)->frame);
    g_free(entry);
}

struct shelf *shelf_new(void)
{
    struct shelf *shelf = g_new(struct shelf, 1);
    g_mutex_init(&shelf->lock);
    shelf->entries = g_hash_table_new_full(g_int64_hash, g_int64_equal, entry_free, NULL);
    return shelf;
}

void shelf_free(struct shelf *shelf)
{
    if (!shelf)
        return;
    g_hash_table_destroy(shelf->entries);
    g_mutex_clear(&shelf->lock);
    g_free(shelf);
}

void shelf_put(struct shelf *shelf, uint64_t offset, struct buffer frame)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shelf->lock);
    g_hash_table_add(shelf->entries, g_memdup2(&(struct entry){offset, frame}, sizeof(struct entry)));
}

struct cursor shelf_get(struct shelf *shelf, uint64_t offset)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shelf->lock);
    const struct entry *entry = g_hash_table_lookup(shelf->entries, &offset);
    return entry ? cursor_over(entry->frame.bytes, entry->frame.size) : cursor_over(NULL, 0);
}

void shelf_remove(struct shelf *shelf, uint64_t offset)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shelf->lock);
    g_hash_table_remove(shelf->entries, &offset);
}
