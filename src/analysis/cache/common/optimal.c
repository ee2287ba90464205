/* optimal.c: to keep a line from one use to the next takes a way during all uses in between. One way always
 * holds the line in use, so the others must be shared out among such intervals. Taking the intervals as they
 * end, and giving each the way that became free last before it began, keeps as many as can be kept. */
#include "analysis/cache/common/optimal.h"

#include <string.h>

#include "base/map64.h"

/* For one set: a bit for each use, which says that the line is kept. Bits past the end are 0. */
struct marks {
    uint8_t *bytes;
    size_t size_bytes;
};

struct learnt_cache {
    size_t set_count;
    struct marks sets[];
};

struct foresight {
    GPtrArray *caches;        /* By core and level; or NULL. */
    unsigned known, learning; /* A bit for each level. */
};

static void learnt_cache_free(void *data)
{
    struct learnt_cache *cache = data;
    for (size_t i = 0; cache && i < cache->set_count; i++)
        g_free(cache->sets[i].bytes);
    g_free(cache);
}

struct foresight *foresight_new(void)
{
    struct foresight *foresight = g_new0(struct foresight, 1);
    foresight->caches = g_ptr_array_new_with_free_func(learnt_cache_free);
    return foresight;
}

void foresight_free(struct foresight *foresight)
{
    if (!foresight)
        return;
    g_ptr_array_unref(foresight->caches);
    g_free(foresight);
}

bool foresight_start_pass(struct foresight *foresight, const struct cache_config *config)
{
    foresight->known |= foresight->learning;
    unsigned unknown = cache_config_optimal_levels(config) & ~foresight->known;
    foresight->learning = unknown;
    for (enum level level = 0; level < LEVELS; level++) {
        for (enum level below = level; unknown >> level & 1 && below != LEVELS;) {
            below = cache_config_below(config, below);
            foresight->learning &= ~(1U << below);
        }
    }
    return foresight->learning;
}

static struct marks *marks_of(struct foresight *foresight, size_t number, size_t set_count)
{
    if (number >= foresight->caches->len)
        g_ptr_array_set_size(foresight->caches, (int)number + 1);
    struct learnt_cache *cache = foresight->caches->pdata[number];
    if (!cache) {
        cache = foresight->caches->pdata[number] = g_malloc0(sizeof *cache + set_count * sizeof *cache->sets);
        cache->set_count = set_count;
    }
    return cache->sets;
}

static bool is_marked(const struct marks *marks, uint64_t use)
{
    return use / 8 < marks->size_bytes && marks->bytes[use / 8] >> use % 8 & 1;
}

static void mark(struct marks *marks, uint64_t use)
{
    if (use / 8 >= marks->size_bytes) {
        size_t size_bytes = use / 8 + use / 32 + sizeof(uint64_t);
        marks->bytes = g_realloc(marks->bytes, size_bytes);
        memset(marks->bytes + marks->size_bytes, 0, size_bytes - marks->size_bytes);
        marks->size_bytes = size_bytes;
    }
    marks->bytes[use / 8] |= 1U << use % 8;
}

/* The use at which a way became free. An entry is *live* until that way is taken again. */
struct free_way {
    uint64_t since;
    uint32_t live; /* Its own place if it is live; otherwise an earlier one. */
};

struct optimal_set {
    uint64_t latest_line, use_count;
    /* While learning. They are sorted, and the first stands for all the ways that were never taken. */
    struct free_way *free_ways;
    uint32_t free_count, taken_count;
};

/* The ways of a set that may be evicted make a ring, whose head is numbered after all ways. */
struct link {
    uint32_t previous, next;
};

struct optimal {
    uint32_t set_count, way_count, line_count;
    bool is_known, is_learning;
    struct optimal_set *sets;
    struct marks *marks;
    struct link *links;
    struct map64 latest_uses; /* While learning: by line, unless it was dropped since. */
};

static void unlink_way(struct link *links, uint32_t way)
{
    links[links[way].previous].next = links[way].next;
    links[links[way].next].previous = links[way].previous;
    links[way] = (struct link){way, way};
}

static void link_after(struct link *links, uint32_t way, uint32_t previous)
{
    links[way] = (struct link){previous, links[previous].next};
    links[links[way].next].previous = links[previous].next = way;
}

struct optimal *optimal_new(struct foresight *foresight, const struct level_config *config, enum level level,
                            uint32_t core)
{
    uint32_t lines = (uint32_t)config->lines, ways = (uint32_t)config->ways, sets = lines / ways;
    struct optimal *optimal = g_new(struct optimal, 1);
    *optimal = (struct optimal){.set_count = sets,
                                .way_count = ways,
                                .line_count = lines,
                                .is_known = foresight->known >> level & 1,
                                .is_learning = foresight->learning >> level & 1,
                                .marks = marks_of(foresight, (size_t)core * LEVELS + level, sets)};
    optimal->sets = g_new(struct optimal_set, sets);
    optimal->links = g_new(struct link, lines + sets);
    for (uint32_t set = 0; set < sets; set++) {
        optimal->sets[set] = (struct optimal_set){.latest_line = UINT64_MAX};
        optimal->links[lines + set] = (struct link){lines + set, lines + set};
        for (uint32_t i = ways; i-- > 0;)
            link_after(optimal->links, set * ways + i, lines + set);
    }
    return optimal;
}

void optimal_free(struct optimal *optimal)
{
    if (!optimal)
        return;
    for (uint32_t set = 0; set < optimal->set_count; set++)
        g_free(optimal->sets[set].free_ways);
    map64_clear(&optimal->latest_uses);
    g_free(optimal->sets);
    g_free(optimal->links);
    g_free(optimal);
}

/* The place of the live entry that became free last, but no later than that use. */
static uint32_t find_free_way(const struct optimal_set *set, uint64_t use)
{
    struct free_way *ways = set->free_ways;
    uint32_t place = 0;
    for (uint32_t left = set->free_count; left > 1; left -= left / 2)
        place += ways[place + left / 2].since <= use ? left / 2 : 0;
    while (ways[place].live != place)
        place = ways[place].live = ways[ways[place].live].live;
    return place;
}

static void drop_dead_entries(struct optimal_set *set)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < set->free_count; i++) {
        if (set->free_ways[i].live == i) {
            set->free_ways[count] = (struct free_way){set->free_ways[i].since, count};
            count++;
        }
    }
    set->free_count = count;
}

/* Takes a way for all uses between that one and the present, if there is one. */
static bool keep_since(struct optimal_set *set, uint32_t way_count, uint64_t use)
{
    if (!set->free_ways) {
        set->free_ways = g_new0(struct free_way, 2 * (size_t)way_count);
        set->free_count = 1;
    }
    uint32_t place = find_free_way(set, use + 1);
    if (place)
        set->free_ways[place].live = place - 1;
    else if (set->taken_count + 1 < way_count)
        set->taken_count++;
    else
        return false;
    if (set->free_count == 2 * way_count)
        drop_dead_entries(set);
    set->free_ways[set->free_count] = (struct free_way){set->use_count, set->free_count};
    set->free_count++;
    return true;
}

static void learn(struct optimal *optimal, uint32_t number, uint64_t line)
{
    struct optimal_set *set = &optimal->sets[number];
    uint64_t *latest = map64_at(&optimal->latest_uses, line);
    if (*latest && *latest < set->use_count && keep_since(set, optimal->way_count, *latest))
        mark(&optimal->marks[number], *latest);
    *latest = set->use_count;
}

uint64_t optimal_use(struct optimal *optimal, uint32_t way, uint64_t line)
{
    uint32_t number = way / optimal->way_count;
    struct optimal_set *set = &optimal->sets[number];
    uint64_t before = set->latest_line;
    set->use_count += line != before;
    set->latest_line = line;
    if (optimal->is_learning)
        learn(optimal, number, line);
    unlink_way(optimal->links, way);
    if (!optimal->is_known || !is_marked(&optimal->marks[number], set->use_count))
        link_after(optimal->links, way, optimal->links[optimal->line_count + number].previous);
    return before;
}

void optimal_empty(struct optimal *optimal, uint32_t way)
{
    unlink_way(optimal->links, way);
    link_after(optimal->links, way, optimal->line_count + way / optimal->way_count);
}

uint32_t optimal_victim(const struct optimal *optimal, uint32_t set)
{
    uint32_t way = optimal->links[optimal->line_count + set].next;
    g_assert(way < optimal->line_count); /* Or this pass has other uses than the one that learnt. */
    return way;
}

bool optimal_recall(struct optimal *optimal, uint64_t line, bool drops)
{
    bool might_hold = map64_get(&optimal->latest_uses, line);
    if (might_hold && drops)
        map64_remove(&optimal->latest_uses, line);
    return might_hold;
}
