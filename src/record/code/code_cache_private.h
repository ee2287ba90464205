/* code_cache_private.h: what the files of the code cache share. */
#ifndef FURROW_RECORD_CODE_CODE_CACHE_PRIVATE_H
#define FURROW_RECORD_CODE_CODE_CACHE_PRIVATE_H

#include "base/pool.h"
#include "guest/abi/abi.h"
#include "model/log.h"
#include "record/code/code_cache.h"
#include "record/code/store/arena.h"
#include "translate/translator.h"

enum { BLOCKS_A_PAGE = 1024, NEAR_TALLIES = 5 };

struct cached_exit {
    int64_t target_offset;
    uint32_t patch_offset; /* Of its link, in the arena; 0 if it has none. */
    uint16_t known;
    uint8_t features;
    _Atomic bool settled;  /* Its running hot can change nothing more. */
    _Atomic uint32_t runs; /* As far as the encoder has come. Workers race, so some may be lost. */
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
    /* A majority vote on where its last exit leads, if that is indirect. */
    _Atomic uint64_t favourite_pc;
    _Atomic uint32_t lead, votes;
    struct region *region; /* NULL for changeable code. */
    struct arena *arena;
    uint32_t log_id, entry_offset, body_offset;
    uint32_t next_version; /* Of the same pc. */
};

_Static_assert(sizeof(struct cached_block) == 192, "a cached block takes three cache lines");

struct code_cache {
    struct recorder *recorder;
    char *key;
    const struct shared_file *file;
    uint64_t runtime_address;
    bool selected;
    struct style styles[MODES];
    struct translator *translator;
    GHashTable *versions; /* Of changeable code, by target_key. */
    GPtrArray *arenas;
    GPtrArray *regions; /* Those that have blocks. */
    /* By segment, its latest region in this family and in the one before. Both hold a reference. */
    GHashTable *latest, *dormant;
    GMutex id_lock;
    struct pool pool;       /* The blocks' arrays. */
    GAsyncQueue *hot_exits; /* As log headers. */
    _Atomic unsigned hot_exit_count;
    _Atomic uint32_t next_log_id;
    struct cached_block *blocks[LOG_BLOCK_LIMIT / BLOCKS_A_PAGE];
};

/* Where a block is translated from, and for which of the runtime's modes. */
struct setting {
    struct code_cache *cache;
    struct region *region;
    unsigned mode;
};

struct source {
    struct space *space;
    struct setting setting;
    uint64_t read_end; /* If not 0, no byte from here on is read. */
};

static inline struct cached_block *blocks_at(const struct code_cache *cache, uint32_t log_id)
{
    return &cache->blocks[log_id / BLOCKS_A_PAGE][log_id % BLOCKS_A_PAGE];
}

/* code_placement.c. NULL if no arena can be had. */
struct arena *choose_arena(struct code_cache *cache, struct space *space, const struct region *region);
/* Gives an inherited arena an address that suits the region, if it has none. */
bool place_arena(struct code_cache *cache, struct space *space, struct arena *arena,
                 const struct region *region);

/* code_legacy.c */
void legacy_note_block(struct code_cache *cache, const struct cached_block *block);
/* The dormant or former region with the same code as this new one, in its place; or else the new one. */
struct region *legacy_wake(struct code_cache *cache, struct space *space, struct region *fresh,
                           uint64_t guest_pc);
/* When the family has ended. Returns the memory that the cache takes, or 0 if it is not worth keeping. */
size_t legacy_prepare(struct code_cache *cache);
/* Moves the code to the next family's file. */
bool legacy_inherit(struct code_cache *cache, const struct shared_file *file);

/* code_source.c */
/* The context is a source. */
size_t source_read_instruction(void *context, uint64_t guest_pc, uint8_t *bytes);
bool source_is_still_there(const struct source *source, const struct block *block, uint64_t guest_pc);
struct cached_block *source_install_stocked(const struct source *source, uint64_t guest_pc,
                                            unsigned features);
enum translate_status source_translate(struct source *source, uint64_t guest_pc, unsigned features,
                                       struct cached_block **out);

/* code_guess.c. No block may have been installed since `newest`. */
void guess_successors(struct source *source, const struct cached_block *newest);

/* code_hot.c */
void hot_queue_exit(struct code_cache *cache, uint32_t header);

/* code_blocks.c */
/* The request points to `setting`. */
struct translate_request blocks_request(const struct setting *setting, uint64_t guest_pc, unsigned features);
/* `lasts` says that the translation outlives the cache. NULL if an operand is out of the arena's reach. */
struct cached_block *blocks_install(const struct setting *setting, const struct translation *translation,
                                    uint64_t guest_pc, bool lasts);
/* The target's block that has the features and makes the most of the known registers, or NULL. */
struct cached_block *blocks_best(const struct code_cache *cache, const struct target *target,
                                 unsigned features, uint16_t known);
/* Aims the block's links, or leaves them waiting for their targets. */
void blocks_link(struct code_cache *cache, const struct cached_block *block);
void blocks_aim_waiting(struct region *region, struct target *target, const struct cached_block *block);
/* Makes it the short block of its pc, and links it both ways. */
void blocks_adopt(struct code_cache *cache, struct region *region, struct cached_block *block);

#endif
