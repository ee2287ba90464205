/* compiled.h: plays a chunk's records with compiled routines that make the hit tests themselves. A hit then
 * costs about eight instructions, and no column of accesses is written. Both sides must have
 * FORM_PREDICTED_LRU, and all is charged to one row. */
#ifndef FURROW_ANALYSIS_CACHE_FAST_COMPILED_H
#define FURROW_ANALYSIS_CACHE_FAST_COMPILED_H

#include "analysis/cache/fast/fast.h"
#include "trace/replay/jit/routine_store.h"

/* NULL if the hierarchy does not allow them. */
struct routine_store *compiled_routines_new(const struct fast_model *fast);
/* Plays `count` instructions of the running batch, from `instr` on, and adds to the row's `references`. */
void compiled_play(struct fast_model *fast, uint64_t instr, uint64_t count,
                   uint64_t references[DEMAND_KINDS]);

#endif
