/* inherited_code.h: hands a family's code, with its links, its hot blocks and its profile, to a later family,
 * in this recording or through a cache file.
 *
 * That family gets a copy of the arenas, in which every region is dormant. A region wakes when the program
 * first runs the same part of the same file, if every page that its blocks were made from is unchanged. Its
 * code is then relocated to where the file lies now. A region that stays dormant through several families is
 * dropped. The family can read all that it inherits, so all other code is wiped out: generated code may hold
 * secrets.
 *
 * Within a family, a library that is loaded again at the same address gets its former region back. */
#ifndef FURROW_RECORD_CODE_INHERITED_CODE_H
#define FURROW_RECORD_CODE_INHERITED_CODE_H

#include "record/code/store/arena_set.h"
#include "record/code/store/block_table.h"
#include "record/code/store/profile.h"

struct inherited_code;

struct inherited_code *inherited_code_new(struct block_table *table, struct arena_set *arenas,
                                          struct exit_profile *profile);
void inherited_code_free(struct inherited_code *code);

/* Keeps a region that has just got its first block, if it is part of a file. */
void inherited_code_keep(struct inherited_code *code, struct region *region);
/* `fresh` is the space's new region at `guest_pc`. Replaces it with a dormant or former region that has the
 * same code, if there is one, and returns the region that is in use. */
struct region *inherited_code_wake(struct inherited_code *code, struct code_space *space,
                                   struct region *fresh, uint64_t guest_pc);
/* Makes the regions dormant, when their family has ended and no thread is left in its code. False if the code
 * is not worth keeping. */
bool inherited_code_put_to_sleep(struct inherited_code *code);

/* These are for code that is asleep. */
size_t inherited_code_count_blocks(const struct inherited_code *code,
                                   uint32_t first_id);               /* From that id on. */
size_t inherited_code_size_bytes(const struct inherited_code *code); /* Roughly, in memory or in a file. */
void inherited_code_save(void *code, struct cache_file *file);

/* Fills an empty cache with dormant regions. If the file fails, free the cache. */
void inherited_code_load(void *code, struct cache_file *file);

#endif
