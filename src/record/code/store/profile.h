/* profile.h: how often each exit of a block is taken, and where indirect ones lead. The encoder counts exits
 * anyway, so the profile costs the program nothing. Its workers add to the profile, and queue the exits that
 * turn hot. Only the thread that serves the family takes them. */
#ifndef FURROW_RECORD_CODE_STORE_PROFILE_H
#define FURROW_RECORD_CODE_STORE_PROFILE_H

#include "record/code/store/block_table.h"
#include "trace/write/encoder.h"

struct exit_profile;

struct exit_profile *profile_new(bool finds_hot_exits);
void profile_free(struct exit_profile *profile);

/* For encoder_profile, with the profile as its context. The blocks must be those of a block table. */
extern const struct profile_listener profile_counter;
/* Likewise for encoder_profile_values. */
void profile_sample_values(void *context, const struct block *block, const uint64_t *values, unsigned count);
/* Whether any block may have samples of values, or guards. The second says that none has any longer. */
bool profile_has_values(const struct exit_profile *profile);
void profile_forget_values(struct exit_profile *profile);

/* An exit goes by the header that it logs. */
void profile_queue_hot_exit(struct exit_profile *profile, uint32_t header);
bool profile_has_hot_exit(const struct exit_profile *profile);
uint32_t profile_take_hot_exit(struct exit_profile *profile); /* There must be one. */

/* How a block's runs have ended, with those of its siblings. The arrays go by instruction. */
struct block_runs {
    uint64_t total;
    uint32_t failing[SUPERBLOCK_MAX_INSTRUCTIONS]; /* At a guard before it. */
    uint32_t leaving[SUPERBLOCK_MAX_INSTRUCTIONS]; /* By its exit, unless that is the block's end. */
    const struct cached_exit *exits[SUPERBLOCK_MAX_INSTRUCTIONS]; /* That exit, or NULL. */
    const struct cached_exit *end;
    uint32_t end_runs;
};

void profile_gather(const struct block_table *table, const struct cached_block *block,
                    struct block_runs *runs);
uint64_t profile_runs(const struct block_table *table,
                      const struct cached_block *block); /* Just the total. */
/* About how often the block's last exit leads to its `favourite_pc`. 0 unless that is mostly so, and that pc
 * lies in the block's region. */
double profile_favourite_share(const struct cached_block *block);

#endif
