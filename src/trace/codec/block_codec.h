/* block_codec.h: stores blocks in frames.
 *
 * A shape is all of a block but where it is mapped. Each is stored once, so a block costs only the number of
 * its shape and its bias, however many processes run it. Shapes are numbered through the file, like blocks.
 */
#ifndef FURROW_TRACE_CODEC_BLOCK_CODEC_H
#define FURROW_TRACE_CODEC_BLOCK_CODEC_H

#include "base/bytes.h"
#include "model/block.h"
#include "model/model.h"

enum { FRAME_MAX_BLOCKS = 1024 };

/* The head of a frame of blocks. */
struct block_span {
    uint32_t first_block, block_count;
    uint32_t first_shape, shape_count; /* Those that it introduces. */
};

bool block_span_read(struct cursor *head, struct block_span *span);

struct block_packer;

struct block_packer *block_packer_new(void);
void block_packer_free(struct block_packer *packer);

/* Takes the next block. True if the frame is now full, and must be finished. `shape_memo` is NULL, or is kept
 * with the block from 0 on, so that its shape is known at once when it comes again at another pc. */
bool block_packer_add(struct block_packer *packer, const struct block *block, uint32_t *shape_memo);
/* Appends a frame of the blocks taken since the last one. False if there are none. */
bool block_packer_finish(struct block_packer *packer, struct buffer *head, struct buffer *body);

/* The shapes that a frame introduces. Use a table from one thread at a time. */
struct shape_table;

/* NULL if the body is malformed. */
struct shape_table *shape_table_open(struct cursor body, const struct block_span *span, size_t module_count);
void shape_table_free(struct shape_table *table); /* Accepts NULL. */
size_t shape_table_bytes(const struct shape_table *table);
/* The shape as a block with a bias of 0, to be freed with g_free. NULL if it is malformed. */
struct block *shape_table_build(const struct shape_table *table, uint32_t index,
                                enum architecture architecture);
size_t shape_table_shape_bytes(const struct shape_table *table,
                               uint32_t index); /* Of the block that shape_table_build makes. */

static inline size_t shape_bytes(const struct block *shape)
{
    return sizeof *shape + shape->op_count * sizeof(struct op) +
           shape->instruction_count * sizeof(struct instruction) +
           shape->exit_count * (sizeof(struct tally) + sizeof(struct block_exit)) + shape->code_bytes;
}

struct block_placement {
    uint32_t shape;
    uint32_t index; /* The caller's; 0 at first. */
    uint64_t bias;
};

/* Fills in one placement for each of the frame's blocks. False if the body is malformed. */
bool placements_decode(struct cursor body, const struct block_span *span, struct block_placement *placements);

#endif
