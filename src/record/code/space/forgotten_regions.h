/* forgotten_regions.h: the changeable regions that an address space has lately forgotten. A JIT that flips
 * protections forgets its code all the time, and gets each region back here with its blocks. */
#ifndef FURROW_RECORD_CODE_SPACE_FORGOTTEN_REGIONS_H
#define FURROW_RECORD_CODE_SPACE_FORGOTTEN_REGIONS_H

#include "record/code/space/region.h"

/* All zeros is empty. It holds a reference to each. */
struct forgotten_regions {
    GQueue regions; /* The latest first. */
    /* One that is not compared was still in use by a related process, and so could not be taken back. */
    bool has_lost_one;
};

void forgotten_regions_clear(struct forgotten_regions *forgotten);
void forgotten_regions_add(struct forgotten_regions *forgotten, struct region *region);
bool forgotten_regions_have(const struct forgotten_regions *forgotten, const struct region *region);

/* `fresh` describes the memory around `guest_pc`, and has no blocks. Returns an earlier region that can stand
 * in for it there, and releases `fresh`; or else `fresh`, cut so that it leaves other earlier regions be. */
struct region *forgotten_regions_take(struct forgotten_regions *forgotten, struct region *fresh,
                                      uint64_t guest_pc);

#endif
