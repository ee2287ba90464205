#include "guest/runtime/core/pool.h"
#include "guest/runtime/core/assertion.h"
#include "guest/runtime/core/lock.h"
#include "guest/runtime/core/memory.h"

enum { SLAB_BYTES = 256 << 10 };

void *pool_take(struct pool *pool, size_t size_bytes)
{
    ASSERT(space_is_locked());
    void *object = pool->unused;
    if (object) {
        pool->unused = *(void **)object;
        return object;
    }
    if ((size_t)(pool->end - pool->next) < size_bytes) {
        uint8_t *slab = memory_allocate(SLAB_BYTES);
        if (!slab)
            return NULL;
        pool->next = slab;
        pool->end = slab + SLAB_BYTES;
    }
    pool->next += size_bytes;
    return pool->next - size_bytes;
}

void pool_give_back(struct pool *pool, void *object)
{
    ASSERT(space_is_locked());
    *(void **)object = pool->unused;
    pool->unused = object;
}
