/* split_private.h: what split.c and fetches.c have in common. */
#ifndef FURROW_ANALYSIS_CACHE_FAST_SPLIT_PRIVATE_H
#define FURROW_ANALYSIS_CACHE_FAST_SPLIT_PRIVATE_H

#include "analysis/cache/fast/split.h"

struct split_player {
    struct fast_model *fast;
    struct hierarchy *hierarchy;

    GPtrArray *plans; /* By shape: the lines that its instructions lie in, with a bias of 0. */
    GPtrArray *slabs; /* That hold the plans. */
    size_t slab_used;

    /* Of the running batch. */
    struct charges charges;
    size_t next_access;
    size_t hint_count; /* The accesses so far that neither read nor write. */
};

/* Plays the data accesses of the instructions before `instr`. */
void split_catch_up(struct split_player *split, uint64_t instr);
void fetches_play(struct split_player *split);

#endif
