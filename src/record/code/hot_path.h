/* hot_path.h: finds the likeliest way through a region's blocks, from their profile. It goes through hot
 * blocks where it can, since their profile tells apart the ways by which an instruction is reached. */
#ifndef FURROW_RECORD_CODE_HOT_PATH_H
#define FURROW_RECORD_CODE_HOT_PATH_H

#include "record/code/store/block_table.h"

/* The instructions of a hot block, in the order in which they are expected to run. */
struct hot_path {
    uint64_t start_pc;
    unsigned length;
    bool is_loop;
    int64_t offsets[SUPERBLOCK_MAX_INSTRUCTIONS]; /* From `start_pc`. */
    struct {
        const uint8_t *bytes; /* In one of the table's blocks. */
        uint8_t length;
        bool starts_record; /* As the code runs now. */
        float likelihood;   /* Of getting here. */
    } steps[SUPERBLOCK_MAX_INSTRUCTIONS];
    struct path_advice advice;
};

struct path_wish {
    struct region *region;
    uint64_t start_pc;
    const struct cached_block *first; /* The block to start with; NULL for any. */
    struct lineage lineage;           /* Of the block to be made. */
};

/* The path is empty if the code at its start has not run enough. */
void hot_path_find(struct hot_path *path, const struct block_table *table, const struct path_wish *wish);

#endif
