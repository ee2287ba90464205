#include "record/code/store/profile.h"

enum {
    HOT_RUNS = 2048,        /* About where a translation has paid for itself. */
    IGNORED_SAMPLES = 8192, /* Of values. A family that ends so soon would gain nothing by guards. */
    PERIOD_SAMPLES = 4096,  /* About a chunk's. */
    LEAST_VOTES = 8,
    ENOUGH_VOTES = 1024,
};

struct exit_profile {
    bool finds_hot_exits;
    _Atomic bool has_values;
    _Atomic uint64_t sample_count; /* Of values. Workers race, and may lose some. */
    GAsyncQueue *hot_exits;
    _Atomic unsigned hot_exit_count; /* Unlike the queue's length, it can be read without a lock. */
};

struct exit_profile *profile_new(bool finds_hot_exits)
{
    struct exit_profile *profile = g_new(struct exit_profile, 1);
    *profile = (struct exit_profile){.finds_hot_exits = finds_hot_exits, .hot_exits = g_async_queue_new()};
    return profile;
}

void profile_free(struct exit_profile *profile)
{
    g_async_queue_unref(profile->hot_exits);
    g_free(profile);
}

void profile_queue_hot_exit(struct exit_profile *profile, uint32_t header)
{
    g_async_queue_push(profile->hot_exits, GUINT_TO_POINTER(header));
    profile->hot_exit_count++;
}

bool profile_has_hot_exit(const struct exit_profile *profile)
{
    return profile->hot_exit_count > 0;
}

uint32_t profile_take_hot_exit(struct exit_profile *profile)
{
    g_assert(profile_has_hot_exit(profile));
    profile->hot_exit_count--;
    return GPOINTER_TO_UINT(g_async_queue_pop(profile->hot_exits));
}

static void count_exit(void *context, const struct block *block, unsigned number, uint32_t runs)
{
    struct exit_profile *profile = context;
    const struct cached_block *cached = (const struct cached_block *)block;
    struct cached_exit *exit = &cached->exits[number];
    uint32_t before = atomic_load_explicit(&exit->runs, memory_order_relaxed);
    uint32_t after = MIN(before + runs, INT32_MAX);
    atomic_store_explicit(&exit->runs, after, memory_order_relaxed);
    if (after / HOT_RUNS == before / HOT_RUNS || cached->mode != 0 || !profile->finds_hot_exits)
        return;
    if (!exit->settled || (cached->is_hot && after >= cached_hot_state(cached)->review_runs))
        profile_queue_hot_exit(profile, log_block_header(cached->log_id, number, 0));
}

static void sample_successor(G_GNUC_UNUSED void *context, const struct block *block, unsigned exit,
                             const struct block *next)
{
    struct cached_block *cached = (struct cached_block *)block;
    if (exit + 1 != block->exit_count || cached->votes >= ENOUGH_VOTES)
        return;
    cached->votes++;
    if (cached->lead == 0)
        cached->favourite_pc = next->pc;
    cached->lead += cached->favourite_pc == next->pc ? 1 : -1;
}

bool profile_has_values(const struct exit_profile *profile)
{
    return profile->has_values;
}

void profile_forget_values(struct exit_profile *profile)
{
    profile->sample_count = 0;
    profile->has_values = false;
}

void profile_sample_values(void *context, const struct block *block, const uint64_t *values, unsigned count)
{
    const struct cached_block *cached = (const struct cached_block *)block;
    struct exit_profile *profile = context;
    uint64_t number = atomic_load_explicit(&profile->sample_count, memory_order_relaxed);
    atomic_store_explicit(&profile->sample_count, number + 1, memory_order_relaxed);
    if (number >= IGNORED_SAMPLES && count && cached->is_hot) {
        atomic_store_explicit(&profile->has_values, true, memory_order_relaxed);
        value_profile_add(&cached_hot_state(cached)->values, (uint8_t)(number / PERIOD_SAMPLES), values,
                          count);
    }
}

const struct profile_listener profile_counter = {count_exit, sample_successor};

/* A lead of half the votes takes three quarters of them. */
double profile_favourite_share(const struct cached_block *block)
{
    uint32_t votes = block->votes, lead = block->lead;
    bool has_favourite = votes >= LEAST_VOTES && 2 * lead > votes &&
                         block->favourite_pc >= block->region->start &&
                         block->favourite_pc < block->region->end;
    return has_favourite ? (1 + MIN(lead, votes) / (double)votes) / 2 : 0;
}

static unsigned count_siblings(const struct cached_block *block)
{
    return block->is_hot ? cached_hot_state(block)->sibling_count : 1;
}

uint64_t profile_runs(const struct block_table *table, const struct cached_block *block)
{
    uint64_t total = 0;
    for (unsigned i = 0; i < count_siblings(block); i++) {
        const struct cached_block *sibling = block_table_at(table, block->log_id + i);
        for (unsigned exit = 0; exit < sibling->block.exit_count; exit++)
            total += sibling->exits[exit].runs;
    }
    return total;
}

void profile_gather(const struct block_table *table, const struct cached_block *block,
                    struct block_runs *runs)
{
    size_t count = block->block.instruction_count;
    memset(runs->failing, 0, count * sizeof *runs->failing);
    memset(runs->leaving, 0, count * sizeof *runs->leaving);
    memset(runs->exits, 0, count * sizeof(const struct cached_exit *));
    runs->end = &block->exits[block->block.exit_count - 1];
    runs->total = runs->end_runs = runs->end->runs;
    for (unsigned i = 0; i < count_siblings(block); i++) {
        const struct cached_block *sibling = block_table_at(table, block->log_id + i);
        for (unsigned number = 0; number + 1 < sibling->block.exit_count; number++) {
            const struct cached_exit *exit = &sibling->exits[number];
            uint32_t taken = exit->runs, done = sibling->block.exits[number].instruction_count;
            runs->total += taken;
            if (exit->is_guard) {
                runs->failing[done] += taken;
            } else {
                runs->leaving[done - 1] = taken;
                runs->exits[done - 1] = exit;
            }
        }
    }
}
