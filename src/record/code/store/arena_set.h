/* arena_set.h: a family's arenas: which one a region's code goes to, and where new ones lie in the program.
 */
#ifndef FURROW_RECORD_CODE_STORE_ARENA_SET_H
#define FURROW_RECORD_CODE_STORE_ARENA_SET_H

#include "record/code/space/space.h"
#include "record/code/store/arena.h"
#include "record/os/shared_file.h"

struct arena_set;

struct arena_set *arena_set_new(void);
void arena_set_free(struct arena_set *set);
/* Comes before any other use, and again for each family that inherits the arenas: they are copied into its
 * `file`, which is borrowed, unless they lie there. They have no addresses until they are placed. After a
 * failure, free the set. */
bool arena_set_move_to(struct arena_set *set, const struct shared_file *file, uint64_t runtime_address);

void arena_set_save(const struct arena_set *set, struct cache_file *file);
/* Fills an empty set with arenas that have no addresses yet. */
void arena_set_load(struct arena_set *set, struct cache_file *file);

struct arena *arena_set_at(const struct arena_set *set, unsigned index);
/* An arena with room, near the region if possible. NULL if none can be had. */
struct arena *arena_set_choose(struct arena_set *set, struct code_space *space, const struct region *region);
/* Likewise for a changeable region. Each generation has arenas of its own, which are never inherited. */
struct arena *arena_set_choose_generated(struct arena_set *set, struct code_space *space,
                                         const struct region *region, unsigned generation);
void arena_set_retire_generation(struct arena_set *set, unsigned generation);
void arena_set_empty_generation(struct arena_set *set, unsigned generation); /* For later use. */
void arena_set_drop_generations(struct arena_set *set);
/* Gives an inherited arena an address that suits the region, if it has none. */
bool arena_set_place(struct arena_set *set, struct code_space *space, struct arena *arena,
                     const struct region *region);
void arena_set_retire(struct arena_set *set, uint32_t index); /* `index` is untrusted. */

struct arena_usage {
    unsigned count;
    bool has_retired;
    size_t used_bytes;
};

struct arena_usage arena_set_usage(const struct arena_set *set);

#endif
