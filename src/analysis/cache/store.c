#include "analysis/cache/store.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "trace/map64.h"

enum { NARROW_WAYS = 64, RANDOM_SEED = 1, HUGE_PAGE_BYTES = 2 << 20 };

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

/* Zeroed. A large table is read all over, and small pages would cost the host a TLB miss each time. */
static void *new_table(size_t count, size_t size_bytes)
{
    char *table = g_malloc0_n(count, size_bytes);
    size_t lead = -(uintptr_t)table % MIN_PAGE_BYTES;
    if (count * size_bytes >= HUGE_PAGE_BYTES)
        madvise(table + lead, count * size_bytes - lead, MADV_HUGEPAGE);
    return table;
}

static void make_index(struct store *store, const struct level_config *config, enum store_use use)
{
    if (config->ways > NARROW_WAYS) {
        store->chain_mask = (UINT64_C(2) << g_bit_storage(config->lines - 1)) - 1;
        store->chains = new_table(store->chain_mask + 1, sizeof(struct way *));
        return;
    }
    store->index_words = index_words_for(store->way_count);
    store->index = new_table((size_t)store->set_count * store->index_words, sizeof(uint64_t));
    store->is_ordered = use == STORE_LOWER_LEVEL && config->replacement == REPLACE_LRU &&
                        config->ways <= ORDERED_WAYS && !config->nvm_ways;
    for (size_t set = 0; store->is_ordered && set < store->set_count; set++)
        store->index[set * store->index_words] = UINT64_C(0xfedcba9876543210);
}

static void make_gate(struct store *store, size_t lines)
{
    store->no_way = &store->ways[lines];
    store->no_way->tag = TAG_UNUSED;
    store->gate = g_new(struct way *, GATE_BUCKETS);
    for (size_t i = 0; i < GATE_BUCKETS; i++)
        store->gate[i] = store->no_way;
}

void store_init(struct store *store, const struct level_config *config, enum store_use use)
{
    uint32_t sets = (uint32_t)(config->lines / config->ways);
    size_t places = config->lines;
    struct way *memory =
        new_table(places + 2, sizeof *memory); /* No way straddles two of the host's lines. */
    *store = (struct store){.memory = memory,
                            .ways = (struct way *)((char *)memory + -(uintptr_t)memory % sizeof *memory),
                            .line_mask = -config->line_bytes,
                            .line_shift = (unsigned)__builtin_ctzll(config->line_bytes),
                            .set_count = sets,
                            .way_count = (uint32_t)config->ways,
                            .sets_are_masked = (sets & (sets - 1)) == 0,
                            .replacement = config->replacement};
    if (config->replacement == REPLACE_FIFO || config->replacement == REPLACE_SRRIP)
        store->ranks = new_table(places, sizeof(uint64_t));
    if (config->replacement == REPLACE_RANDOM)
        store->random = g_rand_new_with_seed(RANDOM_SEED);
    make_index(store, config, use);
    if (use == STORE_FIRST_LEVEL)
        make_gate(store, places);
    bool scans = config->replacement == REPLACE_PLRU || config->replacement == REPLACE_SRRIP;
    if (config->ways > NARROW_WAYS && !scans && !config->nvm_ways) {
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
    g_clear_pointer(&store->random, g_rand_free);
    g_free(store->wide_sets);
    g_free(store->gate);
    g_free(store->ranks);
    g_free(store->index);
    g_free(store->chains);
    g_free(store->memory);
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

struct way *store_victim_slowly(struct store *store, struct way *set)
{
    return store->wide_sets ? wide_victim(store, set) : store_victim_among(store, set, store->way_count);
}

static struct way **chain_of(const struct store *store, uint64_t line)
{
    return &store->chains[map64_hash(line >> store->line_shift) & store->chain_mask];
}

struct way *store_find_chained(const struct store *store, uint64_t line)
{
    struct way *way = *chain_of(store, line);
    while (way && way_line(way) != line)
        way = way->next;
    return way;
}

static void unchain(struct store *store, const struct way *way)
{
    struct way **link = chain_of(store, way->tag);
    while (*link != way)
        link = &(*link)->next;
    *link = way->next;
}

static void chain(struct store *store, struct way *way, uint64_t line)
{
    way->next = *chain_of(store, line);
    *chain_of(store, line) = way;
}

void store_rechain(struct store *store, struct way *way, uint64_t line)
{
    if (way->tag)
        unchain(store, way);
    chain(store, way, line);
}

/* Makes the way's line unknown to whatever finds lines. */
static void delist(struct store *store, const struct way *way)
{
    struct spot spot = store_spot(store, way_line(way));
    if (spot.index)
        ((uint8_t *)(spot.index + 1))[way - spot.ways] = 0;
    else
        unchain(store, way);
    if (store->gate)
        *store_gate(store, spot.line) = store->no_way;
}

static void enlist(struct store *store, struct way *way)
{
    struct spot spot = store_spot(store, way_line(way));
    if (spot.index)
        ((uint8_t *)(spot.index + 1))[way - spot.ways] = (uint8_t)spot.mark;
    else
        chain(store, way, spot.line);
}

/* What lies past the set's last way stays where it is. */
static void put_last(const struct store *store, struct spot spot, const struct way *way)
{
    uint64_t order = spot.index[0], number = (uint64_t)(way - spot.ways),
             before = order_before(order, number);
    unsigned last = 4 * (store->way_count - 1);
    uint64_t ahead = (UINT64_C(1) << last) - 1;
    spot.index[0] =
        (order & before) | (order >> 4 & ahead & ~before) | number << last | (order & ~ahead << 4);
}

void store_remove(struct store *store, struct way *way)
{
    delist(store, way);
    if (store->is_ordered)
        put_last(store, store_spot(store, way_line(way)), way);
    *way = (struct way){0};
    if (store->wide_sets)
        g_ptr_array_add(wide_set_of(store, way)->emptied, way);
}

void store_swap(struct store *store, struct way *one, struct way *other)
{
    struct way *pair[2] = {one, other}, ways[2] = {*one, *other};
    uint64_t ranks[2] = {0};
    for (int i = 0; i < 2; i++) {
        if (pair[i]->tag)
            delist(store, pair[i]);
        if (store->ranks)
            ranks[i] = store->ranks[pair[i] - store->ways];
    }
    for (int i = 0; i < 2; i++) {
        *pair[i] = ways[!i];
        if (pair[i]->tag)
            enlist(store, pair[i]);
        if (store->ranks)
            store->ranks[pair[i] - store->ways] = ranks[!i];
    }
}
