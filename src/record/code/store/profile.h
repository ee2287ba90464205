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

/* An exit goes by the header that it logs. */
void profile_queue_hot_exit(struct exit_profile *profile, uint32_t header);
bool profile_has_hot_exit(const struct exit_profile *profile);
uint32_t profile_take_hot_exit(struct exit_profile *profile); /* There must be one. */

/* The first exit at which the block is more likely to be left than not, or -1 if the block has hardly run.
 * Multiplies *likelihood by that exit's share of the runs. */
int profile_likeliest_exit(const struct cached_block *block, double *likelihood);
/* Whether the block's last exit mostly leads to its `favourite_pc`, and that lies in the block's region. */
bool profile_has_favourite(const struct cached_block *block);

#endif
