#include "base/pool.h"

enum { FIRST_SLAB_BYTES = 32 << 10, LARGEST_SLAB_BYTES = 1 << 20, ALIGNMENT = 8 };

void pool_adopt(struct pool *pool, void *memory)
{
    pool->slabs = g_slist_prepend(pool->slabs, memory);
}

void *pool_take(struct pool *pool, size_t size_bytes)
{
    size_bytes = (size_bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size_bytes > pool->left_bytes) {
        pool->slab_bytes = CLAMP(2 * pool->slab_bytes, FIRST_SLAB_BYTES, LARGEST_SLAB_BYTES);
        pool->left_bytes = MAX(pool->slab_bytes, size_bytes);
        pool->next = g_malloc(pool->left_bytes);
        pool_adopt(pool, pool->next);
    }
    pool->next += size_bytes;
    pool->left_bytes -= size_bytes;
    return pool->next - size_bytes;
}

void pool_clear(struct pool *pool)
{
    g_slist_free_full(pool->slabs, g_free);
    *pool = (struct pool){0};
}
