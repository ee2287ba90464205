#include "analysis/cache/store.h"

#include <stdlib.h>

enum { NARROW_WAYS = 64, RANDOM_SEED = 1 };
enum { SRRIP_BITS = 2, SRRIP_DISTANT = 3, SRRIP_NEW = 2 };

struct candidate {
    uint64_t age;
    struct way *way;
};

/* A wide set sorts its ways by age once, and takes victims from that list while it lasts. A way whose age has
 * changed since is younger than all whose age has not. */
struct wide_set {
    GArray *candidates; /* The oldest is last. */
    GPtrArray *emptied;
    uint32_t ever_used;
};

static struct way *no_way(const struct store *store)
{
    return &store->ways[(size_t)store->set_count * store->way_count];
}

void store_init(struct store *store, const struct level_config *config, bool with_hints)
{
    uint32_t sets = (uint32_t)(config->lines / config->ways);
    *store = (struct store){.ways = g_new0(struct way, config->lines + 1),
                            .states = g_new0(struct line_state, config->lines),
                            .line_mask = -config->line_bytes,
                            .line_shift = (unsigned)__builtin_ctzll(config->line_bytes),
                            .set_count = sets,
                            .way_count = (uint32_t)config->ways,
                            .sets_are_masked = (sets & (sets - 1)) == 0,
                            .replacement = config->replacement};
    if (config->replacement == REPLACE_FIFO || config->replacement == REPLACE_SRRIP)
        store->ranks = g_new0(uint64_t, config->lines);
    if (config->replacement == REPLACE_RANDOM)
        store->random = g_rand_new_with_seed(RANDOM_SEED);
    no_way(store)->tag = TAG_UNUSED;
    if (with_hints) {
        store->hints = g_new(struct way *, STORE_HINTS);
        for (size_t i = 0; i < STORE_HINTS; i++)
            store->hints[i] = no_way(store);
    }
    bool scans = config->replacement == REPLACE_PLRU || config->replacement == REPLACE_SRRIP;
    if (config->ways > NARROW_WAYS && !scans && !config->nvm_ways) {
        store->index = g_hash_table_new(NULL, NULL);
        store->wide_sets = g_new(struct wide_set, sets);
        for (uint32_t i = 0; i < sets; i++)
            store->wide_sets[i] = (struct wide_set){g_array_new(false, false, sizeof(struct candidate)),
                                                    .emptied = g_ptr_array_new()};
    }
}

void store_clear(struct store *store)
{
    for (uint32_t i = 0; store->wide_sets && i < store->set_count; i++) {
        g_array_unref(store->wide_sets[i].candidates);
        g_ptr_array_unref(store->wide_sets[i].emptied);
    }
    g_clear_pointer(&store->index, g_hash_table_destroy);
    g_clear_pointer(&store->random, g_rand_free);
    g_free(store->wide_sets);
    g_free(store->hints);
    g_free(store->ranks);
    g_free(store->states);
    g_free(store->ways);
}

/* GLib hashes the low half of a key, so the high half is mixed into it. */
static void *index_key(const struct store *store, uint64_t line)
{
    uint64_t number = line >> store->line_shift;
    return GSIZE_TO_POINTER(number ^ (uint32_t)((number >> 32) * UINT32_C(0x9e3779b1)));
}

struct way *store_search(const struct store *store, uint64_t line)
{
    struct way *found = NULL;
    if (store->index) {
        found = g_hash_table_lookup(store->index, index_key(store, line));
    } else {
        /* No early exit: which way holds the line cannot be predicted. */
        struct way *set = store_set(store, line);
        for (struct way *way = set; way < set + store->way_count; way++)
            found = (way->tag | TAG_UNUSED | TAG_READ_ONLY) == (line | TAG_FLAGS) ? way : found;
    }
    if (found && store->hints)
        *store_hint(store, line) = found;
    return found;
}

static struct way *least_recent(struct way *first, uint32_t count)
{
    struct way *oldest = first;
    uint64_t least = first->used;
    for (struct way *way = first + 1; way < first + count; way++) {
        oldest = way->used < least ? way : oldest;
        least = MIN(least, way->used);
    }
    return oldest;
}

static uint64_t latest_use(const struct way *first, uint32_t count)
{
    uint64_t latest = 0;
    for (uint32_t i = 0; i < count; i++)
        latest = MAX(latest, first[i].used);
    return latest;
}

/* Each node of the tree points away from the half that was used last. */
static struct way *tree_victim(struct way *first, uint32_t count)
{
    while (count > 1) {
        uint32_t left = (count + 1) / 2;
        bool goes_right = latest_use(first, left) > latest_use(first + left, count - left);
        first += goes_right ? left : 0;
        count = goes_right ? count - left : left;
    }
    return first;
}

static uint32_t first_in(const uint64_t *ranks, uint32_t count)
{
    uint32_t oldest = 0;
    for (uint32_t i = 1; i < count; i++)
        oldest = ranks[i] < ranks[oldest] ? i : oldest;
    return oldest;
}

static uint32_t srrip_victim(const struct way *first, uint64_t *ranks, uint32_t count)
{
    uint32_t victim = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (first[i].used > ranks[i] >> SRRIP_BITS)
            ranks[i] = first[i].used << SRRIP_BITS;
        if ((ranks[i] & SRRIP_DISTANT) > (ranks[victim] & SRRIP_DISTANT))
            victim = i;
    }
    uint64_t ageing = SRRIP_DISTANT - (ranks[victim] & SRRIP_DISTANT);
    for (uint32_t i = 0; i < count; i++)
        ranks[i] += ageing;
    return victim;
}

struct way *store_victim_among(struct store *store, struct way *first, uint32_t count)
{
    struct way *oldest = least_recent(first, count);
    if (store->replacement == REPLACE_LRU || !oldest->tag)
        return oldest;
    switch (store->replacement) {
    case REPLACE_PLRU:
        return tree_victim(first, count);
    case REPLACE_FIFO:
        return first + first_in(&store->ranks[first - store->ways], count);
    case REPLACE_SRRIP:
        return first + srrip_victim(first, &store->ranks[first - store->ways], count);
    default:
        return first + g_rand_int_range(store->random, 0, (int32_t)count);
    }
}

static uint64_t age_of(const struct store *store, const struct way *way)
{
    return store->ranks ? store->ranks[way - store->ways] : way->used;
}

static int youngest_first(const void *one, const void *other)
{
    const struct candidate *a = one, *b = other;
    return (a->age < b->age) - (a->age > b->age);
}

static struct wide_set *wide_set_of(const struct store *store, const struct way *way)
{
    return &store->wide_sets[(size_t)(way - store->ways) / store->way_count];
}

static struct way *wide_victim(struct store *store, struct way *first)
{
    struct wide_set *set = wide_set_of(store, first);
    if (set->emptied->len)
        return g_ptr_array_remove_index(set->emptied, set->emptied->len - 1);
    if (set->ever_used < store->way_count)
        return first + set->ever_used++;
    if (store->random)
        return first + g_rand_int_range(store->random, 0, (int32_t)store->way_count);
    for (GArray *list = set->candidates;;) {
        if (list->len == 0) {
            g_array_set_size(list, store->way_count);
            for (uint32_t i = 0; i < store->way_count; i++)
                g_array_index(list, struct candidate, i) =
                    (struct candidate){age_of(store, first + i), first + i};
            g_array_sort(list, youngest_first);
        }
        struct candidate oldest = g_array_index(list, struct candidate, list->len - 1);
        g_array_set_size(list, list->len - 1);
        if (oldest.age == age_of(store, oldest.way))
            return oldest.way;
    }
}

struct way *store_victim(struct store *store, uint64_t line)
{
    struct way *set = store_set(store, line);
    return store->index ? wide_victim(store, set) : store_victim_among(store, set, store->way_count);
}

static inline void forget(struct store *store, const struct way *way)
{
    if (store->hints && *store_hint(store, way->tag) == way)
        *store_hint(store, way->tag) = no_way(store);
    if (store->index)
        g_hash_table_remove(store->index, index_key(store, way_line(way)));
}

void store_put(struct store *store, struct way *way, uint64_t line, uint64_t now)
{
    if (way->tag)
        forget(store, way);
    *way = (struct way){line | TAG_PRESENT | TAG_READ_ONLY, now};
    *store_state(store, way) = (struct line_state){0};
    if (store->ranks)
        store->ranks[way - store->ways] = now << SRRIP_BITS | SRRIP_NEW;
    if (store->hints)
        *store_hint(store, line) = way;
    if (store->index)
        g_hash_table_insert(store->index, index_key(store, line), way);
}

void store_remove(struct store *store, struct way *way)
{
    forget(store, way);
    *way = (struct way){0};
    *store_state(store, way) = (struct line_state){0};
    if (store->index)
        g_ptr_array_add(wide_set_of(store, way)->emptied, way);
}

void store_swap(struct store *store, struct way *one, struct way *other)
{
    g_assert(!store->hints && !store->index);
    struct way way = *one;
    *one = *other;
    *other = way;
    struct line_state state = *store_state(store, one);
    *store_state(store, one) = *store_state(store, other);
    *store_state(store, other) = state;
    if (store->ranks) {
        uint64_t rank = store->ranks[one - store->ways];
        store->ranks[one - store->ways] = store->ranks[other - store->ways];
        store->ranks[other - store->ways] = rank;
    }
}
