/* generated_blocks.h: takes the blocks of a changeable region out of use when their code has changed, and
 * puts them back if it returns. A discarded block stays intact: other threads may be inside it, and if it
 * compares its code, another process may go on using it. */
#ifndef FURROW_RECORD_CODE_STORE_GENERATED_BLOCKS_H
#define FURROW_RECORD_CODE_STORE_GENERATED_BLOCKS_H

#include "record/code/store/block_table.h"

/* Discards a hot block, or its target's short block along with all the hot ones. `has_changed` says that its
 * bytes are the reason. It does nothing to a block that is out of use already. */
void generated_block_discard(const struct block_table *table, struct cached_block *block, bool has_changed);
/* Makes a discarded short block that of its pc again. */
void generated_block_revive(const struct block_table *table, struct cached_block *block);
bool generated_block_is_in_use(const struct block_table *table, const struct cached_block *block);

/* Whether the block's instructions are those that the region was last seen to hold. */
bool generated_block_is_current(const struct cached_block *block);
/* Whether the block, which may be of any region, can be part of a hot block that starts with `first`. */
bool block_can_join(const struct block_table *table, const struct cached_block *block,
                    const struct cached_block *first);

#endif
