/* basic_blocks.h: the blocks that paths are made of. One runs from the instruction after a control transfer,
 * taken or not, to the next transfer, whatever superblocks the translator chose. Use a table from one thread
 * at a time. */
#ifndef FURROW_ANALYSIS_FLOW_BASIC_BLOCKS_H
#define FURROW_ANALYSIS_FLOW_BASIC_BLOCKS_H

#include "analysis/flow/cutter.h"
#include "scan/scan.h"

/* Blocks are the same if they have the same code at the same place. */
struct basic_block {
    struct code_address at;
    uint64_t pc; /* Where it first ran. */
    uint32_t id; /* Dense, from 0. */
    uint32_t instruction_count, size_bytes;
    enum transfer transfer; /* Of its last instruction; TRANSFER_NONE if it was cut short. */
    const uint8_t *lengths; /* Of each instruction. */
    const uint8_t *code;
};

struct basic_blocks {
    GPtrArray *all; /* By id. The blocks never move. */
    bool by_pc;     /* A module's code is other blocks where it is loaded at another address. */

    GHashTable *index;
    struct map64 splits; /* A run to its struct run_split. */
    struct map64_entry *recent_splits;
    GArray *split_ids;
    struct path_set joins;
    GArray *joined_ids; /* For each of `joins`. */
};

/* The blocks of one run. The first may continue one from the run before. */
struct run_split {
    uint32_t offset; /* In split_ids. */
    uint16_t count;  /* At least 1. */
    uint16_t open;   /* The last goes on in the next run. */
};

enum {
    SPLIT_READ_SLACK = 16, /* This many ids may be read from any split's offset. */
    COMPLETED_MAX_BLOCKS = BLOCK_MAX_INSTRUCTIONS + 1,
};

void basic_blocks_init(struct basic_blocks *blocks, bool by_pc);
void basic_blocks_clear(struct basic_blocks *blocks);

static inline const struct basic_block *basic_block(const struct basic_blocks *blocks, uint32_t id)
{
    return blocks->all->pdata[id];
}

static inline struct code_address basic_block_last(const struct basic_block *block)
{
    return (struct code_address){block->at.module, block->at.address + block->size_bytes -
                                                       block->lengths[block->instruction_count - 1]};
}

static inline bool basic_block_adjoins(const struct basic_block *block, const struct basic_block *next)
{
    return block->at.module == next->at.module && block->at.address + block->size_bytes == next->at.address;
}

uint64_t basic_blocks_instructions(const struct basic_blocks *blocks, const uint32_t *ids, size_t count);

static inline uint64_t run_key(const struct run *run, bool by_pc)
{
    return (uint64_t)(by_pc ? run->block->id : run->block->shape) << 16 | (uint64_t)run->count << 8 |
           run->first;
}

/* Stores each run's split, and how many instructions lie before each run and after the last. */
void basic_blocks_split(struct basic_blocks *blocks, const struct run *runs, size_t count,
                        struct run_split *splits, uint32_t *starts);

/* Stores the blocks that end in the run, and returns how many. `parts`, of uint32_t, is the block that
 * earlier runs left open, and then the one that this run does. */
size_t basic_blocks_complete(struct basic_blocks *blocks, GArray *parts, const struct run *run,
                             uint32_t ids[COMPLETED_MAX_BLOCKS]);
/* Ends the open block where it is, and empties `parts`. */
uint32_t basic_blocks_join(struct basic_blocks *blocks, GArray *parts);

#endif
