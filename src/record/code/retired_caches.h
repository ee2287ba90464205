/* retired_caches.h: the code caches of families that have ended, for later families that run the same
 * program. The oldest go when there are too many, or they take too much memory. Thread safe. */
#ifndef FURROW_RECORD_CODE_RETIRED_CACHES_H
#define FURROW_RECORD_CODE_RETIRED_CACHES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct code_cache;
struct expected_cache;
struct retired_caches;

struct retired_caches *retired_caches_new(void);
void retired_caches_free(
    struct retired_caches *retired); /* Before the modules, since the caches point into their translations. */

bool retired_caches_have_room(const struct retired_caches *retired); /* For any at all. */
/* Takes the cache over. `key` must last as long as it does. */
void retired_caches_put(struct retired_caches *retired, const char *key, struct code_cache *cache,
                        size_t size_bytes);
/* NULL if there is none. It may wait for one that is expected. */
struct code_cache *retired_caches_take(struct retired_caches *retired, const char *key);

/* A family that has run for `run_ns` has ended, but the encoder still needs its cache. Give the result to
 * retired_caches_settle once the cache has been put or freed. `key` must last until then. */
struct expected_cache *retired_caches_expect(struct retired_caches *retired, const char *key,
                                             uint64_t run_ns);
void retired_caches_settle(struct retired_caches *retired, struct expected_cache *expected);
/* Keeps each program's latest cache for later recordings, once this one is over. */
bool retired_caches_store(struct retired_caches *retired); /* False if it holds none. */

#endif
