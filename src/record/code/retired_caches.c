#include "record/code/retired_caches.h"

#include "base/alloc.h"
#include "base/resources/resources.h"
#include "record/code/code_cache.h"

#include <string.h>
#include <sys/resource.h>

/* Each job of a build leaves a large compiler's code, and that of a dozen small programs. */
enum { CACHES_A_CORE = 16, MIB_A_CORE = 384, LEAST_CORES = 2, PARTS_OF_MEMORY = 8 };

#define ADDRESS_SPACE_A_CACHE_BYTES (UINT64_C(8) << 30)

struct retired_cache {
    const char *key;
    struct code_cache *cache;
    size_t size_bytes;
};

struct expected_cache {
    const char *key;
    int64_t until_us;
};

struct retired_caches {
    GMutex lock;
    GCond settled;
    GSList *expected;
    GQueue queue; /* The latest first. */
    size_t size_bytes, budget_bytes, max_count;
};

struct retired_caches *retired_caches_new(void)
{
    struct retired_caches *retired = g_new0(struct retired_caches, 1);
    g_mutex_init(&retired->lock);
    g_cond_init(&retired->settled);
    size_t cores = MAX(resources_workers(), LEAST_CORES);
    retired->budget_bytes = MIN(cores * MIB_A_CORE << 20, resources_memory_bytes() / PARTS_OF_MEMORY);
    struct rlimit space; /* A retired cache keeps its arenas mapped, and running programs need the room. */
    getrlimit(RLIMIT_AS, &space);
    retired->max_count = MIN(cores * CACHES_A_CORE, space.rlim_cur / ADDRESS_SPACE_A_CACHE_BYTES);
    return retired;
}

static struct code_cache *unlink_entry(struct retired_caches *retired, GList *link)
{
    g_autofree struct retired_cache *entry = link->data;
    g_queue_delete_link(&retired->queue, link);
    retired->size_bytes -= entry->size_bytes;
    return entry->cache;
}

void retired_caches_free(struct retired_caches *retired)
{
    while (retired->queue.tail)
        code_cache_free(unlink_entry(retired, retired->queue.tail));
    g_cond_clear(&retired->settled);
    g_mutex_clear(&retired->lock);
    g_free(retired);
}

bool retired_caches_have_room(const struct retired_caches *retired)
{
    return retired->max_count > 0;
}

void retired_caches_put(struct retired_caches *retired, const char *key, struct code_cache *cache,
                        size_t size_bytes)
{
    GSList *dropped = NULL;
    g_mutex_lock(&retired->lock);
    g_queue_push_head(&retired->queue, alloc_copy(&(struct retired_cache){key, cache, size_bytes},
                                                  sizeof(struct retired_cache)));
    retired->size_bytes += size_bytes;
    while (retired->size_bytes > retired->budget_bytes || retired->queue.length > retired->max_count)
        dropped = g_slist_prepend(dropped, unlink_entry(retired, retired->queue.tail));
    g_mutex_unlock(&retired->lock);
    g_slist_free_full(dropped, (GDestroyNotify)code_cache_free);
}

/* A build starts its next compiler while the encoder is still busy with the last one's buffers. Waiting for
 * that costs less than translating again, unless the program is small and has run only for a moment. */
struct expected_cache *retired_caches_expect(struct retired_caches *retired, const char *key, uint64_t run_ns)
{
    enum { LEAST_RUN_US = 30000, LONGEST_WAIT_US = 500000 };
    int64_t run_us = (int64_t)(run_ns / 1000);
    if (!key || run_us < LEAST_RUN_US || !retired->max_count)
        return NULL;
    struct expected_cache *expected = g_new(struct expected_cache, 1);
    *expected = (struct expected_cache){key, g_get_monotonic_time() + MIN(run_us, LONGEST_WAIT_US)};
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&retired->lock);
    retired->expected = g_slist_append(retired->expected, expected);
    return expected;
}

void retired_caches_settle(struct retired_caches *retired, struct expected_cache *expected)
{
    if (!expected)
        return;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&retired->lock);
    retired->expected = g_slist_remove(retired->expected, expected);
    g_free(expected);
    g_cond_broadcast(&retired->settled);
}

/* False if there is nothing to wait for. */
static bool await_expected(struct retired_caches *retired, const char *key)
{
    for (GSList *link = retired->expected; link; link = link->next) {
        const struct expected_cache *expected = link->data;
        if (strcmp(expected->key, key) == 0 && g_get_monotonic_time() < expected->until_us) {
            g_cond_wait_until(&retired->settled, &retired->lock, expected->until_us);
            return true;
        }
    }
    return false;
}

static struct code_cache *take_present(struct retired_caches *retired, const char *key)
{
    for (GList *link = retired->queue.head; link; link = link->next)
        if (strcmp(((const struct retired_cache *)link->data)->key, key) == 0)
            return unlink_entry(retired, link);
    return NULL;
}

struct code_cache *retired_caches_take(struct retired_caches *retired, const char *key)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&retired->lock);
    struct code_cache *cache;
    while (!(cache = take_present(retired, key)) && await_expected(retired, key))
        continue;
    return cache;
}

bool retired_caches_store(struct retired_caches *retired)
{
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    for (GList *link = retired->queue.head; link; link = link->next) {
        const struct retired_cache *entry = link->data;
        if (g_hash_table_add(keys, (void *)entry->key))
            code_cache_store(entry->cache);
    }
    return retired->queue.length > 0;
}
