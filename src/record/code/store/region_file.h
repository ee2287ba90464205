/* region_file.h: a dormant region, as a part of a cache file. */
#ifndef FURROW_RECORD_CODE_STORE_REGION_FILE_H
#define FURROW_RECORD_CODE_STORE_REGION_FILE_H

#include "record/code/space/region.h"
#include "record/disk/cache_file.h"

void region_save(const struct region *region, struct cache_file *file);
/* The region has no module until it wakes, and no arena. NULL if the file has failed. */
struct region *region_load(struct cache_file *file);

#endif
