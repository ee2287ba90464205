/* inherited_code.h: hands a family's code, with its links, its hot blocks and its profile, to a later family.
 *
 * That family gets a copy of the arenas, in which every region is dormant. A region wakes when the program
 * first runs the same part of the same file, if every page that its blocks were made from is unchanged. Its
 * code is then relocated to where the file lies now. A region that stays dormant through a whole family is
 * dropped.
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
/* Makes the regions dormant, when their family has ended. Returns the memory that the code cache takes, or 0
 * if it is not worth keeping. */
size_t inherited_code_put_to_sleep(struct inherited_code *code);

#endif
