#include "record/code/store/profile.h"

enum {
    HOT_RUNS = 2048,        /* About where a translation has paid for itself. */
    LEAST_PROFILE_RUNS = 8, /* Fewer say nothing about a branch. */
    ENOUGH_VOTES = 1024,
};

struct exit_profile {
    bool finds_hot_exits;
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
    if (after / HOT_RUNS == before / HOT_RUNS || exit->settled || !cached->region || cached->mode != 0 ||
        !profile->finds_hot_exits)
        return;
    profile_queue_hot_exit(profile, log_block_header(cached->log_id, number, 0));
}

static void sample_successor(G_GNUC_UNUSED void *context, const struct block *block, unsigned exit,
                             const struct block *next)
{
    struct cached_block *cached = (struct cached_block *)block;
    if (cached->is_hot || exit + 1 != block->exit_count || cached->votes >= ENOUGH_VOTES)
        return;
    cached->votes++;
    if (cached->lead == 0)
        cached->favourite_pc = next->pc;
    cached->lead += cached->favourite_pc == next->pc ? 1 : -1;
}

const struct profile_listener profile_counter = {count_exit, sample_successor};

/* A lead of half the votes takes three quarters of them. */
bool profile_has_favourite(const struct cached_block *block)
{
    return block->votes >= LEAST_PROFILE_RUNS && 2 * block->lead > block->votes &&
           block->favourite_pc >= block->region->start && block->favourite_pc < block->region->end;
}

int profile_likeliest_exit(const struct cached_block *block, double *likelihood)
{
    uint32_t runs[BLOCK_MAX_EXITS];
    uint64_t total = 0;
    int last = block->block.exit_count - 1;
    for (int i = 0; i <= last; i++)
        total += runs[i] = block->exits[i].runs;
    if (total < LEAST_PROFILE_RUNS)
        return -1;
    int exit = 0;
    for (uint64_t left = total; exit < last && 2 * (uint64_t)runs[exit] <= left; exit++)
        left -= runs[exit];
    *likelihood *= runs[exit] / (double)total;
    return exit;
}
