/* pool.h: memory that is taken in many small pieces, and freed all at once. All zeros is empty. */
#ifndef FURROW_BASE_POOL_H
#define FURROW_BASE_POOL_H

#include <glib.h>
#include <stdint.h>

struct pool {
    GSList *slabs;
    uint8_t *next;
    size_t left_bytes, slab_bytes;
};

void *pool_take(struct pool *pool, size_t size_bytes); /* Not cleared. */
void pool_adopt(struct pool *pool, void *memory);      /* From g_malloc. It is freed with the rest. */
void pool_clear(struct pool *pool);

#endif
