/* code_cache.h: a family's translated code. Only the thread that serves the family uses it, but for the
 * last two. */
#ifndef FURROW_RECORD_CODE_CODE_CACHE_H
#define FURROW_RECORD_CODE_CODE_CACHE_H

#include "record/code/space/space.h"
#include "record/os/shared_file.h"

struct code_cache;

/* `file` is borrowed. A family may get the code of an earlier one that had the same `key`, which must
 * tell different configurations apart. With NULL it neither gets nor leaves any. */
struct code_cache *code_cache_open(struct recorder *recorder, const char *key, const struct shared_file *file,
                                   uint64_t runtime_address, const struct runtime_config *config);
/* Once the encoder has done with it: keeps it as a spare, or frees it. */
void code_cache_close(struct code_cache *cache);
void code_cache_free(struct code_cache *cache);

/* Answers REQUEST_TRANSLATE, and aims the links that were waiting for this block. */
struct guest_reply code_cache_find(struct code_cache *cache, struct space *space, uint64_t guest_pc,
                                   unsigned mode, bool direct);
void code_cache_retire(struct code_cache *cache, uint32_t arena_index);

/* Translates anew where one exit has turned out hot. False if there is none. */
bool code_cache_improve(struct code_cache *cache);
bool code_cache_can_improve(const struct code_cache *cache);

/* For the encoder, with the cache as context. */
const struct block *code_cache_block(void *cache, uint32_t log_id);
extern const struct profile_listener code_cache_profiler;

#endif
