/* hot_blocks.h: translates hot code a second time, so that it logs fewer records and fewer values.
 *
 * When an exit turns hot, its target gets a block that follows the likeliest path through the short blocks,
 * and that assumes the registers known at that exit. The exit's link is aimed there. The new block's own
 * exits turn hot in their turn, so a loop settles on versions in which its pointers stay known.
 *
 * A hot block that goes on running is reviewed at growing intervals. Its own profile, and those of the hot
 * blocks behind it, may then show a longer path, values that guards can check instead, or a guard that fails
 * often. The next generation of the block takes its place. */
#ifndef FURROW_RECORD_CODE_HOT_BLOCKS_H
#define FURROW_RECORD_CODE_HOT_BLOCKS_H

#include "record/code/block_maker.h"

/* Acts on a hot exit of the profile. One in a dormant region is kept until the region wakes. */
void hot_blocks_improve(struct block_maker *maker, struct block_table *table, uint32_t header);

/* Samples and guards hold values of the program's, which no later program may see, and which would mostly be
 * wrong for it. This erases them, and replaces the blocks that had guards. No thread or encoder may be using
 * the table. Returns how many hot blocks are then out of use. */
size_t hot_blocks_forget_values(struct block_maker *maker, struct block_table *table);

#endif
