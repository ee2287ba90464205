/* block_store.h: a trace's blocks, decoded when they are first asked for. */
#ifndef FURROW_TRACE_BLOCK_STORE_H
#define FURROW_TRACE_BLOCK_STORE_H

#include "trace/block.h"
#include "trace/container.h"

struct block_store;

struct block_store *block_store_new(const struct container *container);
void block_store_free(struct block_store *store);

/* Takes note of a frame of blocks. False if its head is malformed or out of order. */
bool block_store_add(struct block_store *store, const struct frame *frame);
void block_store_set_module_count(struct block_store *store, size_t module_count);

/* Any thread may call these, even while one adds frames. Both name the damage that they meet. */
const struct block *block_store_get(struct block_store *store, uint32_t id); /* Or NULL. */
void block_store_check(struct block_store *store);

#endif
