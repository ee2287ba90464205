/* region.h: a range of executable memory, with the blocks translated from it. The processes of a family share
 * a region for as long as none of them changes that memory; one that does just stops using it. */
#ifndef FURROW_RECORD_CODE_SPACE_REGION_H
#define FURROW_RECORD_CODE_SPACE_REGION_H

#include "guest/abi/abi.h"
#include "record/code/space/modules.h"
#include "record/code/space/target_table.h"

/* A region is dormant from the end of its family until a later family runs its code; see inherited_code.h. */
struct dormancy {
    bool is_dormant;
    unsigned missed_families; /* That have not woken it. */
    uint64_t identity;        /* Of its part of a file, with its hooks. It is the same in every recording. */
    uint64_t arena_address;   /* That its code was last relocated for. */
    struct buffer hot_exits;  /* That turned hot meanwhile, as log headers. */
};

struct region {
    unsigned references; /* From address spaces and the code cache. At 0 the region is dead. */
    uint64_t start, end;
    uint64_t fetch_end; /* An instruction that starts in the region may reach up to here. */
    bool changeable;    /* It is generated code, whose bytes are read anew each time; see generations.h. */
    bool is_compared;   /* They can even change without a system call. */
    struct placed_module module;

    /* Its address spaces write these. */
    uint8_t **pages;  /* Copies of the program's, as far as they have been read, and as they last were. */
    bool was_sampled; /* Some blocks were made from bytes that the runtime sent, and not from those copies. */
    bool has_returned; /* It was forgotten, and its blocks have not been reviewed since. */

    /* The code cache writes these. */
    struct arena *arena;
    bool has_blocks;   /* They point to the region, so their table frees what is left of it. */
    bool is_abandoned; /* It gets no more blocks, and must not return. */
    struct target_table targets;
    struct buffer offers[MODES];   /* Its blocks that branch tables may lead to, as struct offer. */
    struct buffer log_ids, fixups; /* Its blocks, and what arena_move needs. Only if it has a segment. */
    struct dormancy dormancy;
};

struct region *region_new(uint64_t start, uint64_t end, uint64_t fetch_end, bool changeable,
                          struct placed_module module);
struct region *region_share(struct region *region);
void region_release(struct region *region);
size_t region_page_count(const struct region *region);

/* For a changeable region: notes what it holds there now, and returns whether that is news. */
bool region_note_bytes(struct region *region, uint64_t address, const uint8_t *bytes, size_t size);
/* Whether an instruction may have reached beyond its end, where nothing can be run now. */
bool region_has_lost_bytes(const struct region *region);
bool region_has_bytes(const struct region *region, uint64_t address, const uint8_t *bytes, size_t size);

static inline bool region_is_dormant(const struct region *region)
{
    return region && region->references > 0 && region->dormancy.is_dormant;
}

static inline size_t region_block_count(const struct region *region)
{
    return region->log_ids.size / sizeof(uint32_t);
}

/* Adds the target if need be. It is valid until the next call. */
static inline struct target *region_target(struct region *region, uint64_t guest_pc, unsigned mode)
{
    return target_table_at(&region->targets, target_key(guest_pc - region->start, mode));
}

#endif
