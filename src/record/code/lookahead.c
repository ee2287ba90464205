/* lookahead.c: translates code before it is asked for. A request costs about as much as a translation, and
 * more when either side has to be woken.
 *
 * Calls return, and a short block mostly runs to its end, so the guesses go on that way past a few branches.
 * What is in the stock has run in an earlier program, and is taken wherever it lies. */
#include "record/code/code_cache_private.h"

enum { MAX_GUESSES = 32, MAX_BRANCHES = 3, UNLIKELY = MAX_BRANCHES + 1 };

struct guessing {
    struct source *source;
    uint32_t first_id, end_id;
    uint8_t branches[1 + MAX_GUESSES]; /* On the way to each new block. */
};

static void guess(struct guessing *guessing, uint64_t guest_pc, unsigned features, unsigned branches)
{
    const struct setting *setting = &guessing->source->setting;
    struct region *region = setting->region;
    if (setting->cache->next_log_id >= guessing->end_id || region->arena->retired ||
        guest_pc >= region->end || (branches > MAX_BRANCHES && !region->module.stock))
        return;
    const struct target *target = region_target(region, guest_pc, setting->mode);
    if (target->block)
        return;
    features |= target->wanted_features;
    struct cached_block *block = source_install_stocked(guessing->source, guest_pc, features);
    if (block)
        branches = 0;
    else if (branches > MAX_BRANCHES ||
             source_translate(guessing->source, guest_pc, features, &block) != TRANSLATE_OK)
        return;
    guessing->branches[block->log_id - guessing->first_id] = (uint8_t)branches;
    blocks_adopt(setting->cache, region, block);
}

static void guess_behind(struct guessing *guessing, const struct cached_block *cached)
{
    const struct block *block = &cached->block;
    unsigned last = block->exit_count - 1U,
             branches = guessing->branches[cached->log_id - guessing->first_id] + last;
    for (unsigned i = 0; i <= last; i++)
        if (cached->exits[i].patch_offset)
            guess(guessing, block->pc + (uint64_t)cached->exits[i].target_offset, 0,
                  i == last ? branches : UNLIKELY);
    const struct instruction *end = &block->instructions[block->instruction_count - 1];
    if (end->transfer == TRANSFER_CALL || end->transfer == TRANSFER_INDIRECT_CALL)
        guess(guessing, block->pc + (uint64_t)end->pc_offset + end->length, FEATURE_CHECK | FEATURE_ENTRY,
              branches);
}

/* A sample holds only the code that was asked for, and a thread steps only for a moment. A capture or probe
 * counts as reached once it is translated. */
void guess_successors(struct source *source, const struct cached_block *newest)
{
    const struct setting *setting = &source->setting;
    const struct triggers *triggers = &setting->cache->recorder->options->triggers;
    if (setting->region->was_sampled || (setting->mode & MODE_STEP) || triggers->captures ||
        triggers_have_probes(triggers))
        return;
    struct guessing guessing = {
        source, newest->log_id, MIN(newest->log_id + 1 + MAX_GUESSES, LOG_BLOCK_LIMIT), {0}};
    for (uint32_t log_id = newest->log_id; log_id < setting->cache->next_log_id; log_id++)
        guess_behind(&guessing, blocks_at(setting->cache, log_id));
}
