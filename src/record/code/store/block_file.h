/* block_file.h: a block table with its dormant regions, as a part of a cache file. Any other block leaves
 * only a gap among the ids. */
#ifndef FURROW_RECORD_CODE_STORE_BLOCK_FILE_H
#define FURROW_RECORD_CODE_STORE_BLOCK_FILE_H

#include "record/code/store/arena_set.h"
#include "record/code/store/block_table.h"

void block_table_save(const struct block_table *table, struct cache_file *file);
/* Fills an empty table. The caller gets a reference to each of the table's regions, also if the file fails.
 */
void block_table_load(struct block_table *table, struct cache_file *file);
/* Completes that, once the arenas have been loaded too. */
void block_table_find_arenas(struct block_table *table, const struct arena_set *arenas);

#endif
