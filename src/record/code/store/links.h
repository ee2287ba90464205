/* links.h: aims the direct exits of blocks at other blocks of the same region. An exit whose target has no
 * block yet waits in the region's target table, and leads to the runtime meanwhile.
 * The links that lead to a block form a list, so that they can follow when it is replaced. */
#ifndef FURROW_RECORD_CODE_STORE_LINKS_H
#define FURROW_RECORD_CODE_STORE_LINKS_H

#include "record/code/store/block_table.h"

/* The target's block that has the features and makes the most of the known registers, or NULL. */
struct cached_block *links_best_block(const struct block_table *table, const struct target *target,
                                      unsigned features, uint16_t known);
/* Aims the exits that wait for the target at its block. */
void links_aim_waiting(const struct block_table *table, struct target *target, struct cached_block *block);
/* Makes it the short block of its pc, and links it both ways. */
void links_add_short_block(const struct block_table *table, struct cached_block *block);
/* Makes it a hot block of its pc, and aims its exits. It takes over the short block's links where it can. */
void links_add_version(const struct block_table *table, struct cached_block *version);
/* Likewise, in place of another, whose links it takes over. */
void links_replace_version(const struct block_table *table, struct cached_block *old,
                           struct cached_block *successor);
/* For a changeable region. Takes the block from its target, and the links that led to it wait again. */
void links_remove_block(const struct block_table *table, struct cached_block *block);
/* Undoes that for a short block, whose own exits have stayed as they were. */
void links_restore_short_block(const struct block_table *table, struct cached_block *block);
/* Aims an exit that is aimed already at a hot block. */
void links_aim_anew(const struct block_table *table, const struct cached_block *block, unsigned exit,
                    struct cached_block *version);

#endif
