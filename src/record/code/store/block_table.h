/* block_table.h: a family's installed blocks, by the ids that its threads log. Blocks are only ever added.
 * Only the thread that serves the family uses the table, but for block_table_lookup. */
#ifndef FURROW_RECORD_CODE_STORE_BLOCK_TABLE_H
#define FURROW_RECORD_CODE_STORE_BLOCK_TABLE_H

#include "base/pool.h"
#include "model/log.h"
#include "model/recipe.h"
#include "record/code/space/region.h"
#include "record/code/store/arena.h"
#include "record/code/store/hot_state.h"

#include <stdatomic.h>

enum { BLOCKS_A_PAGE = 1024, NEAR_TALLIES = 5 };

struct cached_exit {
    int64_t target_offset;
    uint32_t patch_offset; /* Of its link, in the arena; 0 if it has none. */
    uint16_t known;
    uint8_t features : 7, is_guard : 1;
    _Atomic bool settled;   /* No better target can be found for it, however often it is taken. */
    _Atomic uint32_t runs;  /* Counted by the encoder's workers, which race and may lose some. */
    uint32_t next_incoming; /* See links.h. */
};

/* The encoder goes over thousands of these for each chunk, and mostly needs just the first two cache lines.
 */
struct cached_block {
    _Alignas(64) struct block block;
    _Atomic bool has_id; /* It gets one when the encoder first meets it at its present pc. */
    uint8_t features;
    struct tally near_tallies[NEAR_TALLIES];
    uint8_t mode;
    bool is_hot;
    uint16_t assumed;
    struct cached_exit *exits;
    /* A majority vote on where its last exit leads, if that is indirect; see profile.h. */
    _Atomic uint64_t favourite_pc;
    _Atomic uint32_t lead, votes;
    struct region *region; /* A gap among loaded blocks is all zeros. */
    struct arena *arena;
    uint32_t log_id, entry_offset, body_offset;
    union {
        uint32_t next_version;   /* Of a hot block: of the same pc. */
        uint32_t first_incoming; /* Of a short block; see links.h. */
    };
};

_Static_assert(sizeof(struct cached_block) == 192, "a cached block takes three cache lines");

static inline struct hot_state *cached_hot_state(const struct cached_block *hot_block)
{
    return (struct hot_state *)(hot_block->exits + hot_block->block.exit_count);
}

/* What a block of a changeable region has besides. It lies before the block's exits. */
struct generated_state {
    uint64_t epoch;         /* See generated_names.h. */
    uint32_t next_namesake; /* A list, from a short block through the hot ones that start with it. */
};

static inline struct generated_state *cached_generated_state(const struct cached_block *cached)
{
    return (struct generated_state *)cached->exits - 1;
}

/* Before that lies, for each exit, where in the arena its link leads while it is not aimed. */
static inline uint32_t *cached_stop_offset(const struct cached_block *cached, unsigned exit)
{
    return (uint32_t *)cached_generated_state(cached) - 1 - exit;
}

/* Of its exits and what lies behind them. */
static inline size_t cached_exit_bytes(const struct cached_block *cached)
{
    return cached->block.exit_count * sizeof *cached->exits +
           (cached->is_hot ? hot_state_bytes(cached_hot_state(cached)->guard_count) : 0);
}

/* The fields are here only for the inline functions below. */
struct block_table {
    struct writer *writer;
    unsigned silent_modes;
    GPtrArray *regions; /* Those that have blocks. */
    GMutex id_lock;
    struct pool pool; /* The blocks' arrays. */
    uint32_t first_log_id, end_log_id;
    _Atomic uint32_t next_log_id;
    struct cached_block *pages[LOG_BLOCK_LIMIT / BLOCKS_A_PAGE];
};

/* `silent_modes` has a bit for each mode whose code logs nothing. */
struct block_table *block_table_new(struct writer *writer, unsigned silent_modes, uint32_t first_log_id,
                                    uint32_t end_log_id);
void block_table_free(struct block_table *table); /* Once all regions have been released. */

struct cached_block *block_table_new_page(void); /* Not cleared. */

static inline struct cached_block *block_table_at(const struct block_table *table, uint32_t log_id)
{
    return &table->pages[log_id / BLOCKS_A_PAGE][log_id % BLOCKS_A_PAGE];
}

/* The table is full when this is its `end_log_id`. */
static inline uint32_t block_table_next_id(const struct block_table *table)
{
    return table->next_log_id;
}

/* Installs the translation in the region's arena. Unless it `outlives` the table, its recipe is copied. NULL
 * if an operand is out of the arena's reach. */
struct cached_block *block_table_add(struct block_table *table, struct region *region, unsigned mode,
                                     const struct translation *translation, uint64_t guest_pc, bool outlives);
/* Likewise for a hot block that was translated for that arena, and for its siblings. */
struct cached_block *block_table_add_hot(struct block_table *table, struct region *region,
                                         const struct translation *translation, uint64_t guest_pc,
                                         unsigned guard_count);
/* Moves the pcs of the region's blocks, and gives them that module. They get new ids in the trace when they
 * next run. */
void block_table_move(struct block_table *table, const struct region *region, uint64_t distance_bytes,
                      uint32_t module);

/* The encoder's block_lookup, with the table as its context. It adds a block to the trace when it first meets
 * it. `log_id` is untrusted. Thread safe. */
const struct block *block_table_lookup(void *table, uint32_t log_id);

#endif
