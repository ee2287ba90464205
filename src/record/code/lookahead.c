/* lookahead.c: calls return, and a short block mostly runs to its end, so the guesses go on that way past a
 * few branches. A block among the file's translations has run in an earlier program, so it is taken wherever
 * it lies.
 *
 * A large program that logs keeps the encoder busy, so each of its requests costs two context switches and
 * finds the translator's memory gone from the processor's caches. There, taken branches are worth guessing
 * too. */
#include "record/code/lookahead.h"

#include "record/code/store/links.h"

enum { MAX_GUESSES = 32, MAX_BRANCHES = 3, UNLIKELY = MAX_BRANCHES + 1, MANY_BLOCKS = 1 << 15 };

struct lookahead {
    struct block_maker *maker;
    const struct block_table *table;
    const struct code_source *source;
    uint32_t first_id, end_id;
    uint8_t branches[1 + MAX_GUESSES]; /* On the way to each new block. */
};

static void guess(struct lookahead *ahead, uint64_t guest_pc, unsigned features, unsigned branches)
{
    struct region *region = ahead->source->region;
    if (block_table_next_id(ahead->table) >= ahead->end_id || region->arena->retired ||
        guest_pc >= region->end || (branches > MAX_BRANCHES && !region->module.translations))
        return;
    const struct target *target = region_target(region, guest_pc, ahead->source->mode);
    if (target->block)
        return;
    features |= target->wanted_features;
    struct cached_block *block = block_maker_reuse(ahead->maker, ahead->source, guest_pc, features);
    if (block)
        branches = 0;
    else if (branches > MAX_BRANCHES ||
             block_maker_translate(ahead->maker, ahead->source, guest_pc, features, &block) != TRANSLATE_OK)
        return;
    ahead->branches[block->log_id - ahead->first_id] = (uint8_t)branches;
    links_add_short_block(ahead->table, block);
}

static void guess_behind(struct lookahead *ahead, const struct cached_block *cached)
{
    const struct block *block = &cached->block;
    unsigned last = block->exit_count - 1U, before = ahead->branches[cached->log_id - ahead->first_id];
    bool logs = !(ahead->table->silent_modes >> ahead->source->mode & 1);
    unsigned branches = before + last,
             taken = logs && region_block_count(ahead->source->region) > MANY_BLOCKS ? 1 : UNLIKELY;
    for (unsigned i = 0; i <= last; i++)
        if (cached->exits[i].patch_offset)
            guess(ahead, block->pc + (uint64_t)cached->exits[i].target_offset, 0,
                  i == last ? branches : before + i + taken);
    const struct instruction *end = &block->instructions[block->instruction_count - 1];
    if (end->transfer == TRANSFER_CALL || end->transfer == TRANSFER_INDIRECT_CALL)
        guess(ahead, block->pc + (uint64_t)end->pc_offset + end->length, FEATURE_CHECK | FEATURE_ENTRY,
              branches);
}

/* A sample from the runtime holds only the code that was asked for, and a thread steps only for a moment. */
void lookahead_run(struct block_maker *maker, const struct block_table *table,
                   const struct code_source *source, const struct cached_block *newest)
{
    g_assert(newest->log_id + 1 == block_table_next_id(table));
    if (source->region->was_sampled || (source->mode & MODE_STEP))
        return;
    struct lookahead ahead = {
        maker, table, source, newest->log_id, MIN(newest->log_id + 1 + MAX_GUESSES, table->end_log_id), {0}};
    for (uint32_t log_id = newest->log_id; log_id < block_table_next_id(table); log_id++)
        guess_behind(&ahead, block_table_at(table, log_id));
}
