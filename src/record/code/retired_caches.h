/* retired_caches.h: the code caches of families that have ended, for later families that run the same
 * program. The oldest go when there are too many, or they take too much memory. Thread safe. */
#ifndef FURROW_RECORD_CODE_RETIRED_CACHES_H
#define FURROW_RECORD_CODE_RETIRED_CACHES_H

#include <stddef.h>

struct code_cache;
struct spares;

struct spares *spares_new(void);
void spares_free(struct spares *spares); /* Before the modules, whose stocks the caches point into. */

/* Takes the cache over. `lineage` must last as long as it does. */
void spares_put(struct spares *spares, const char *lineage, struct code_cache *cache, size_t size_bytes);
struct code_cache *spares_take(struct spares *spares, const char *lineage); /* Or NULL. */

#endif
