/* fast.h: plays a batch as two streams, and leaves the hierarchy as hierarchy_access would. Private to this
 * folder.
 *
 * Fetches run ahead, a line at a time, for as long as they hit (fetches.c). Data accesses catch up before one
 * misses, so the lower levels see both in program order. */
#ifndef FURROW_ANALYSIS_CACHE_FAST_FAST_H
#define FURROW_ANALYSIS_CACHE_FAST_FAST_H

#include "analysis/cache/fast/first_level.h"

/* Who is charged for what does not simply hit. */
struct charges {
    const uint32_t *access_rows; /* NULL if all is for the row that is being charged. */
    uint32_t fetch_row;
    struct cache_rows *code_rows; /* Unless NULL, it gives the rows of fetches. */
};

struct quick {
    struct hierarchy *hierarchy;
    struct usual sides[SIDES]; /* Just their gates, unless they are usual. */
    bool splits; /* Nothing that data accesses do can change what a fetch finds in the first level. */
    bool is_usual[SIDES];
    /* Stand-ins, for a side that is not modelled and for one whose hits take work. */
    struct gate_table *always, *never;

    GPtrArray *plans; /* By shape: the lines that its instructions lie in, with a bias of 0. */
    GPtrArray *slabs; /* That hold them. */
    size_t slab_used;

    /* Of the running batch. */
    struct charges charges;
    size_t next_access;
    size_t others; /* The accesses so far that neither read nor write. */
};

void quick_init(struct quick *quick, struct hierarchy *hierarchy);
void quick_clear(struct quick *quick);
/* Call it when the running core changes. */
void quick_enter(struct quick *quick);

/* False if the batch must be played an access at a time. */
bool quick_can_play(const struct quick *quick, const struct batch *batch);
/* Plays the running batch, and returns how many of its accesses neither read nor write. */
size_t quick_play(struct quick *quick, const struct charges *charges);

/* For fetches.c: plays the data accesses of the instructions before that one. */
void quick_catch_up(struct quick *quick, uint64_t instr);
void fetches_play(struct quick *quick);

#endif
