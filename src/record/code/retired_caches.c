#include "record/code/retired_caches.h"

#include "record/code/code_cache.h"
#include "record/os/machine.h"

#include <string.h>
#include <sys/resource.h>

/* Each job of a build leaves a large compiler's code, and that of a dozen small programs. */
enum { SPARES_A_CORE = 16, MIB_A_CORE = 384, LEAST_CORES = 2, PARTS_OF_MEMORY = 8 };

struct spare {
    const char *lineage;
    struct code_cache *cache;
    size_t size_bytes;
};

struct spares {
    GMutex lock;
    GQueue queue; /* The latest first. */
    size_t size_bytes, budget_bytes, max_count;
};

struct spares *spares_new(void)
{
    struct spares *spares = g_new0(struct spares, 1);
    g_mutex_init(&spares->lock);
    size_t cores = MAX(g_get_num_processors(), LEAST_CORES);
    spares->budget_bytes = MIN(cores * MIB_A_CORE << 20, machine_memory_bytes() / PARTS_OF_MEMORY);
    struct rlimit space; /* A spare keeps its arenas mapped, and running programs need the room. */
    getrlimit(RLIMIT_AS, &space);
    spares->max_count = space.rlim_cur == RLIM_INFINITY ? cores * SPARES_A_CORE : 0;
    return spares;
}

static struct code_cache *unlink_spare(struct spares *spares, GList *link)
{
    g_autofree struct spare *spare = link->data;
    g_queue_delete_link(&spares->queue, link);
    spares->size_bytes -= spare->size_bytes;
    return spare->cache;
}

void spares_free(struct spares *spares)
{
    while (spares->queue.tail)
        code_cache_free(unlink_spare(spares, spares->queue.tail));
    g_mutex_clear(&spares->lock);
    g_free(spares);
}

void spares_put(struct spares *spares, const char *lineage, struct code_cache *cache, size_t size_bytes)
{
    GSList *dropped = NULL;
    g_mutex_lock(&spares->lock);
    g_queue_push_head(&spares->queue,
                      g_memdup2(&(struct spare){lineage, cache, size_bytes}, sizeof(struct spare)));
    spares->size_bytes += size_bytes;
    while (spares->size_bytes > spares->budget_bytes || spares->queue.length > spares->max_count)
        dropped = g_slist_prepend(dropped, unlink_spare(spares, spares->queue.tail));
    g_mutex_unlock(&spares->lock);
    g_slist_free_full(dropped, (GDestroyNotify)code_cache_free);
}

struct code_cache *spares_take(struct spares *spares, const char *lineage)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spares->lock);
    for (GList *link = spares->queue.head; link; link = link->next)
        if (strcmp(((const struct spare *)link->data)->lineage, lineage) == 0)
            return unlink_spare(spares, link);
    return NULL;
}
