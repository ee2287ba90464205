/* split.h: splits a batch into two streams, its fetches and its data accesses.
 *
 * Fetches run ahead, a line at a time, for as long as they hit (fetches.c). The data accesses catch up before
 * a fetch misses (split.c), so the lower levels see both in program order. */
#ifndef FURROW_ANALYSIS_CACHE_FAST_SPLIT_H
#define FURROW_ANALYSIS_CACHE_FAST_SPLIT_H

#include "analysis/cache/fast/fast.h"

/* The rows that are charged for accesses that fail their hit test. */
struct charges {
    const uint32_t *access_rows; /* NULL if all is for the row that is being charged. */
    uint32_t fetch_row;
    struct cache_rows *code_rows; /* Unless NULL, it gives the rows of fetches. */
};

struct split_player;

/* `fast` must outlive the player. */
struct split_player *split_new(struct fast_model *fast);
void split_free(struct split_player *split); /* Accepts NULL. */

/* False if the running batch must be played an access at a time. */
bool split_can_play(const struct split_player *split);
/* Plays the running batch. Unless `references` is NULL, adds the batch's fetches, reads and writes to it. */
void split_play(struct split_player *split, const struct charges *charges, uint64_t *references);

#endif
