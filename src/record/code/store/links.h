/* links.h: aims the direct exits of blocks at other blocks of the same region. An exit whose target has no
 * block yet waits in the region's target table, and leads to the runtime meanwhile. */
#ifndef FURROW_RECORD_CODE_STORE_LINKS_H
#define FURROW_RECORD_CODE_STORE_LINKS_H

#include "record/code/store/block_table.h"

/* The target's block that has the features and makes the most of the known registers, or NULL. */
struct cached_block *links_best_block(const struct block_table *table, const struct target *target,
                                      unsigned features, uint16_t known);
/* Aims the block's exits, or leaves them waiting for their targets. */
void links_aim_exits(const struct block_table *table, const struct cached_block *block);
/* Aims the exits that wait for the target at its block. */
void links_aim_waiting(struct target *target, const struct cached_block *block);
/* Makes it the short block of its pc, and links it both ways. */
void links_add_short_block(const struct block_table *table, const struct cached_block *block);

#endif
