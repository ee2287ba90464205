/* changeable_blocks.h: the blocks of code that can change without a system call, such as a JIT's. They have
 * no links, and compare their bytes as they run. The latest few of each pc are kept, because a JIT often goes
 * back to an earlier version. */
#ifndef FURROW_RECORD_CODE_CHANGEABLE_BLOCKS_H
#define FURROW_RECORD_CODE_CHANGEABLE_BLOCKS_H

#include "record/code/block_maker.h"

struct changeable_blocks;

struct changeable_blocks *changeable_blocks_new(struct block_maker *maker, struct block_table *table);
void changeable_blocks_free(struct changeable_blocks *blocks);

/* Finds or makes a block for the bytes that are at `guest_pc` now. It can be entered from a branch table. */
enum translate_status changeable_blocks_find(struct changeable_blocks *blocks,
                                             const struct code_source *source, uint64_t guest_pc,
                                             struct cached_block **out);

#endif
