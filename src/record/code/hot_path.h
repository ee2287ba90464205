/* hot_path.h: finds the likeliest way through a region's short blocks, from their profile. */
#ifndef FURROW_RECORD_CODE_HOT_PATH_H
#define FURROW_RECORD_CODE_HOT_PATH_H

#include "record/code/block_maker.h"

/* The path is empty if the code at `start_pc` has not run enough. It points into the table's blocks. */
void hot_path_find(struct hot_path *path, const struct block_table *table, struct region *region,
                   uint64_t start_pc);

#endif
