/* pool.h: small objects of one size, in the runtime's own memory. A pool needs the lock. */
#ifndef FURROW_GUEST_RUNTIME_CORE_POOL_H
#define FURROW_GUEST_RUNTIME_CORE_POOL_H

#include <stddef.h>
#include <stdint.h>

/* All zeros is empty. */
struct pool {
    void *unused;
    uint8_t *next, *end; /* Of what has never been handed out. */
};

/* `size_bytes` is always the same, and a multiple of 8. NULL if there is no memory. */
void *pool_take(struct pool *pool, size_t size_bytes);
void pool_give_back(struct pool *pool, void *object);

#endif
