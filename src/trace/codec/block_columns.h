/* block_columns.h: the layout of a frame of blocks, which block_encode.c and block_decode.c share. */
#ifndef FURROW_TRACE_CODEC_BLOCK_COLUMNS_H
#define FURROW_TRACE_CODEC_BLOCK_COLUMNS_H

#include "trace/codec/block_codec.h"

/* A column's section tag is one more than its number. */
enum column {
    COLUMN_ADDRESSES,
    COLUMN_COUNTS,
    COLUMN_INSTRUCTIONS,
    COLUMN_JUMPS,
    COLUMN_CODE,
    COLUMN_OPS,
    COLUMN_CONSTANTS,
    SHAPE_COLUMNS,
    COLUMN_PLACEMENTS = SHAPE_COLUMNS,
    COLUMNS,
};

enum {
    COLUMN_FULL_BYTES = 512 << 10, /* A single block adds less than this. */
    COLUMN_MAX_BYTES = 1 << 20,
    BLOCKS_LEVEL = 1,
    INSTRUCTION_JUMPED = 0x80, /* It does not lie right behind the one before. */
    OP_ADVANCE_ESCAPE = 7,
};

/* The fields that an operation stores, where they differ from those of an unused one. */
enum {
    HAS_TARGET = 1 << 0,
    HAS_BASE = 1 << 1,
    HAS_INDEX = 1 << 2,
    HAS_SHIFT = 1 << 3,
    HAS_KIND_AND_SIZE = 1 << 4,
    HAS_CONSTANT = 1 << 5,
    HAS_EXTRAS = 1 << 6,
    IS_NARROW = 1 << 7,
};

#endif
