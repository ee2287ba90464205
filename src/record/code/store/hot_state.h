/* hot_state.h: what the code cache knows about a hot block, beyond what every block has. It lies behind the
 * block's exits, and holds no pointers. */
#ifndef FURROW_RECORD_CODE_STORE_HOT_STATE_H
#define FURROW_RECORD_CODE_STORE_HOT_STATE_H

#include "record/code/store/value_profile.h"

#include "translate/emit/translation.h"

#include <stddef.h>

struct guard_state {
    struct guess guess;
    uint32_t failures, runs; /* Its own and its block's, when it was last judged. They may have wrapped. */
    struct guard_place place;
    bool is_given_up;
};

/* What passes from a block to the one that replaces it. */
struct lineage {
    uint8_t generation;
    uint8_t setbacks; /* Replacements for the sake of a guard that was given up. */
};

/* A sibling (see translation.h) uses only the first two fields. */
struct hot_state {
    uint32_t first_id;            /* The block's own, in its siblings too. */
    _Atomic uint32_t review_runs; /* An exit that gets so many runs has the block reviewed. */
    uint32_t first_incoming;      /* See links.h. */
    uint32_t hot_offset;          /* Of its code, in the arena. */
    uint32_t predecessor;         /* The block that it replaced, or 0. */
    struct lineage lineage;
    uint8_t sibling_count, guard_count;
    bool is_replaced;
    struct value_profile values;
    struct guard_state guards[];
};

static inline size_t hot_state_bytes(unsigned guard_count)
{
    return sizeof(struct hot_state) + guard_count * sizeof(struct guard_state);
}

#endif
