/* accesses.h: checks a thread's accesses against the shadow memory, as FastTrack does but on lists of cells.
 *
 * An access takes its bytes from the earlier cells that it is ordered after and stands for; a read does not
 * stand for a write. Cells that it races with stay, so that each is reported against later accesses too. An
 * atomic instruction is not checked: it makes its bytes a variable, and acquires and releases that. */
#ifndef FURROW_ANALYSIS_RACES_DETECTOR_ACCESSES_H
#define FURROW_ANALYSIS_RACES_DETECTOR_ACCESSES_H

#include "analysis/races/detector/sync.h"

/* Of one thread. It borrows all that it points to. */
struct access_checker {
    struct race_thread *thread;
    struct sync_thread *sync;
    struct shadow *shadow;
    struct point_cache *points;
    struct findings *findings;
    GArray *block_atomics; /* A byte for each shape, zeroed as it grows. All checkers share it. */
    struct run_history history;
};

/* `batch` is one of instructions. */
void accesses_check(struct access_checker *self, const struct batch *batch);
/* `batch` is an EVENT_RELEASE. Freeing a block counts as writing all of it. */
void accesses_release(struct access_checker *self, const struct batch *batch);

#endif
