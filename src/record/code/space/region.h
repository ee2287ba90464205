/* region.h: a range of executable memory, with the blocks translated from it. The processes of a family
 * share a region for as long as none of them changes that memory; one that does just stops using it. */
#ifndef FURROW_RECORD_CODE_SPACE_REGION_H
#define FURROW_RECORD_CODE_SPACE_REGION_H

#include "base/bytes.h"
#include "guest/abi/abi.h"
#include "record/code/space/modules.h"

/* What is known about one guest pc in one mode. Blocks go by their log ids, and 0 is none. */
struct target {
    uint64_t key;      /* 0 marks an empty place. */
    uint32_t block;    /* The short one. */
    uint32_t versions; /* The first of the hot ones. */
    uint32_t waiting;  /* The first of the links that lead here and are not aimed yet, or 0. */
    uint8_t wanted_features;
};

struct waiting_link {
    uint32_t patch_offset, next;
};

/* What a later program needs to use the region's blocks at another address. */
struct legacy {
    struct buffer fixups;   /* For arena_move. */
    struct buffer log_ids;  /* Of its blocks. */
    struct buffer deferred; /* Exits that turned hot while it was dormant, as log headers. */
    uint64_t arena_address; /* That its code was relocated for. */
    bool is_dormant;        /* It is of an earlier family. */
};

struct region {
    unsigned references; /* From address spaces and the code cache. At 0 the region is dead. */
    bool has_blocks;     /* They point to it, so the code cache frees what is left of it. */
    uint64_t start, end;
    uint64_t fetch_end; /* An instruction that starts in the region may reach up to here. */
    bool changeable;    /* Then it has no targets, and its bytes are read anew each time. */
    struct placed_module module;
    struct arena *arena;
    struct target *targets;
    uint32_t target_count, target_capacity;
    GArray *waiting;
    uint8_t **pages;             /* Copies of the program's, as far as they have been read. */
    bool was_sampled;            /* Some blocks were not made from those. */
    struct buffer offers[MODES]; /* Its blocks that branch tables may lead to, as struct offer. */
    struct legacy legacy;
};

struct region *region_new(uint64_t start, uint64_t end, uint64_t fetch_end, bool changeable,
                          struct placed_module module);
struct region *region_share(struct region *region);
void region_release(struct region *region);
size_t region_page_count(const struct region *region);

/* Adds it if need be. Valid until the next call. */
struct target *region_target(struct region *region, uint64_t guest_pc, unsigned mode);

/* Never 0. The top bits of an address that can be run are all alike. */
static inline uint64_t target_key(uint64_t guest_pc, unsigned mode)
{
    return guest_pc ^ (uint64_t)(mode + 1) << 60;
}

#endif
