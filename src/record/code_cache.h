/* code_cache.h: a family's translated code. Only the thread that serves the family uses it, but for
 * code_cache_block. */
#ifndef FURROW_RECORD_CODE_CACHE_H
#define FURROW_RECORD_CODE_CACHE_H

#include "record/shared_file.h"
#include "record/space.h"

struct code_cache;

/* `file` is borrowed. */
struct code_cache *code_cache_new(struct recorder *recorder, const struct shared_file *file,
                                  uint64_t runtime_address);
void code_cache_free(struct code_cache *cache);

/* Answers REQUEST_TRANSLATE, and aims the links that were waiting for this block. */
struct reply code_cache_find(struct code_cache *cache, struct space *space, uint64_t guest_pc, bool direct);
void code_cache_retire(struct code_cache *cache, uint32_t arena_index);

/* A block_lookup for the encoder. Thread safe. */
const struct block *code_cache_block(void *cache, uint32_t log_id);

#endif
