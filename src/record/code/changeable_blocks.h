/* changeable_blocks.h: finds or makes the blocks of generated code, such as a JIT's. They are linked and turn
 * hot like any others, and are discarded when their code changes. That shows in one of two ways:
 *
 * - Where the code can change at any time, each block compares its bytes as it runs, and is reported.
 * - Where it can change only after the region has been forgotten, all blocks are checked when it returns.
 *
 * The last few versions of each pc are kept, since programs often put back what was there. */
#ifndef FURROW_RECORD_CODE_CHANGEABLE_BLOCKS_H
#define FURROW_RECORD_CODE_CHANGEABLE_BLOCKS_H

#include "record/code/block_maker.h"

struct changeable_blocks;

struct changeable_blocks *changeable_blocks_new(struct block_maker *maker, struct block_table *table);
void changeable_blocks_free(struct changeable_blocks *blocks);

/* The block can be entered from the branch table. The links that wait for it are aimed. */
enum translate_status changeable_blocks_find(struct changeable_blocks *blocks,
                                             const struct code_source *source, uint64_t guest_pc,
                                             struct cached_block **out);
/* A block of the table has found its code changed, at or behind `guest_pc`. */
void changeable_blocks_note_change(struct changeable_blocks *blocks, struct code_space *space,
                                   uint32_t log_id, uint64_t guest_pc);

#endif
