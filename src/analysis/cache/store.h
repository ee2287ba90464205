/* store.h: the sets and ways of one cache: where a line is, and which line goes next.
 *
 * A hit does the same under every replacement policy: it writes the time into the way. A policy works its own
 * state out from those times when it must choose, which is far rarer. Times only grow, and start above 0.
 *
 * The exception is LRU below the first level, where hits are rare and the ways lie in the host's memory.
 *
 * A set's ways are not searched. An index of one byte a way tells where a line may be. */
#ifndef FURROW_ANALYSIS_CACHE_STORE_H
#define FURROW_ANALYSIS_CACHE_STORE_H

#include "analysis/cache/config.h"
#include "trace/cpu.h"

/* A tag is the line's address with these below it. An empty way is all zeros. */
enum {
    TAG_UNUSED = 1,    /* It was prefetched, and nothing has asked for it yet. */
    TAG_READ_ONLY = 2, /* A write has more to do than note the time. */
    TAG_PRESENT = 4,
    TAG_FLAGS = 7,
};

/* What else is known of a line. MESI's Modified is `dirty`, Shared is `shared`, and Exclusive is neither. */
struct line_state {
    uint32_t writer;    /* The row that made it dirty. */
    uint16_t signature; /* In a hybrid cache: of the instruction that brought it in. */
    uint8_t nvm_writes; /* In a hybrid cache: since it came to a non-volatile way. */
    bool dirty : 1, shared : 1, was_written : 1;
};

static inline void line_state_write(struct line_state *state, uint32_t writer)
{
    state->writer = state->dirty ? state->writer : writer;
    state->dirty = true;
}

struct way {
    uint64_t tag, used;
    struct way *next; /* In its chain, if the set is wide. */
    struct line_state state;
};

enum { GATE_BUCKETS = 4096, ORDERED_WAYS = 16 };

#define EACH_BYTE (UINT64_MAX / 255)
#define EACH_NIBBLE (UINT64_MAX / 15)

struct store {
    void *memory;
    struct way *ways; /* Set by set; then one that no line matches. */
    /* For each narrow set, `index_words`: a word for its order, and a byte for each way. That byte is the
     * mark of its line, or 0. NULL if the sets are wide. */
    uint64_t *index;
    /* If it is gated: by the low bits of a line's number, the way in which such a line was found last, or
     * `no_way`. This is all that quick.h looks at. */
    struct way **gate, *no_way;
    uint64_t line_mask; /* Clears the offset in a line. */
    unsigned line_shift, index_words;
    uint32_t set_count, way_count;
    bool sets_are_masked; /* Their number is a power of two. */
    /* Instead of times, a set's order lists its ways, four bits each, from the one that was used last. */
    bool is_ordered;
    enum replacement replacement;
    uint64_t *ranks; /* FIFO: when the line came. SRRIP: its prediction, below the time that that was made. */
    GRand *random;
    struct way **chains; /* Of wide sets, by a line's hash. */
    uint64_t chain_mask;
    struct wide_set *wide_sets; /* Only where sets are too wide to go over on each miss. */
};

enum store_use { STORE_PLAIN, STORE_FIRST_LEVEL, STORE_LOWER_LEVEL };

void store_init(struct store *store, const struct level_config *config, enum store_use use);
void store_clear(struct store *store);

static inline uint64_t way_line(const struct way *way)
{
    return way->tag & ~(uint64_t)TAG_FLAGS;
}

static inline unsigned index_words_for(uint32_t way_count)
{
    return 1 + (way_count + 15) / 16 * 2;
}

/* Where a line belongs. */
struct spot {
    uint64_t line;
    struct way *ways; /* Of its set. */
    uint64_t *index;  /* Likewise. */
    uint64_t mark;
};

/* `line` is a line's address. */
HOT_BODY struct spot store_spot(const struct store *store, uint64_t line)
{
    uint64_t number = line >> store->line_shift;
    uint64_t set =
        G_LIKELY(store->sets_are_masked) ? number & (store->set_count - 1) : number % store->set_count;
    uint64_t hash = number * UINT64_C(0x9e3779b97f4a7c15) >> 56;
    return (struct spot){line, &store->ways[set * store->way_count],
                         store->index ? &store->index[set * store->index_words] : NULL, hash + !hash};
}

/* The first way of the line's set. */
static inline struct way *store_set(const struct store *store, uint64_t line)
{
    return store_spot(store, line).ways;
}

HOT_BODY struct way **store_gate(const struct store *store, uint64_t line)
{
    return &store->gate[line >> store->line_shift & (GATE_BUCKETS - 1)];
}

struct way *store_find_chained(const struct store *store, uint64_t line);

/* A bit for each of 16 ways, from that word of the index on, that has the mark; and perhaps for some others.
 * Two words go at a time, since which of them has the line cannot be predicted. */
HOT_BODY uint64_t store_candidates(const struct store *store, struct spot spot, size_t word)
{
    uint64_t low = GUINT64_FROM_LE(spot.index[word]) ^ spot.mark * EACH_BYTE;
    uint64_t high = GUINT64_FROM_LE(spot.index[word + 1]) ^ spot.mark * EACH_BYTE;
    if (__builtin_constant_p(store->way_count) && store->way_count <= 8)
        high = UINT64_MAX;
    return ((low - EACH_BYTE) & ~low & EACH_BYTE << 7) >> 7 |
           ((high - EACH_BYTE) & ~high & EACH_BYTE << 7) >> 6;
}

HOT_BODY size_t first_candidate(uint64_t candidates)
{
    size_t bit = (unsigned)__builtin_ctzll(candidates);
    return bit % 2 * 8 + bit / 8;
}

/* NULL if the line is absent. */
HOT_BODY struct way *store_find_at(const struct store *store, struct spot spot)
{
    if (G_UNLIKELY(!spot.index))
        return store_find_chained(store, spot.line);
    for (size_t word = 1; word < store->index_words; word += 2) {
        for (uint64_t found = store_candidates(store, spot, word); found; found &= found - 1) {
            size_t number = (word - 1) * 8 + first_candidate(found);
            if (G_LIKELY(number < store->way_count &&
                         (spot.ways[number].tag | (TAG_FLAGS & ~TAG_PRESENT)) == (spot.line | TAG_FLAGS)))
                return &spot.ways[number];
        }
    }
    return NULL;
}

/* Has the host load the way that an ordered store will need for the line: its own, or the victim. */
HOT_BODY void store_prefetch(const struct store *store, uint64_t line)
{
    struct spot spot = store_spot(store, line);
    uint64_t found = store_candidates(store, spot, 1),
             victim = spot.index[0] >> 4 * (store->way_count - 1) & 15;
    uint64_t is_absent = -(uint64_t)(found == 0);
    __builtin_prefetch(spot.ways +
                       ((first_candidate(found | UINT64_C(1) << 63) & ~is_absent) | (victim & is_absent)));
}

HOT_BODY struct way *store_find(const struct store *store, uint64_t line)
{
    return store_find_at(store, store_spot(store, line));
}

/* The bits of a set's order that lie before the way's own. */
HOT_BODY uint64_t order_before(uint64_t order, uint64_t number)
{
    uint64_t others = order ^ number * EACH_NIBBLE;
    uint64_t found = (others - EACH_NIBBLE) & ~others & EACH_NIBBLE << 3;
    return ((found & -found) >> 3) - 1;
}

/* Notes a hit. */
HOT_BODY void store_use_at(const struct store *store, struct spot spot, struct way *way, uint64_t now)
{
    if (store->is_ordered) {
        uint64_t order = spot.index[0], number = (uint64_t)(way - spot.ways),
                 before = order_before(order, number);
        spot.index[0] = (order & ~before << 4) | (order & before) << 4 | number;
        return;
    }
    way->used = now;
    if (store->gate)
        *store_gate(store, spot.line) = way;
}

HOT_BODY void store_use(const struct store *store, struct way *way, uint64_t now)
{
    store_use_at(store, store_spot(store, way_line(way)), way, now);
}

/* Of at most 256 ways. An empty one is the least recent of all. */
HOT_BODY struct way *least_recent(struct way *first, uint32_t count)
{
    uint64_t least = UINT64_MAX, scale = count <= 8 ? 8 : 256;
#pragma GCC unroll 16
    for (uint32_t i = 0; i < count; i++)
        least = MIN(least, first[i].used * scale + i);
    return first + least % scale;
}

struct way *store_victim_slowly(struct store *store, struct way *set);

/* The way that the line should take: an empty one, or else the policy's choice. store_put must follow. */
HOT_BODY struct way *store_victim_at(struct store *store, struct spot spot)
{
    if (store->is_ordered)
        return &spot.ways[spot.index[0] >> 4 * (store->way_count - 1) & 15];
    if (store->replacement == REPLACE_LRU && store->way_count == 8)
        return least_recent(spot.ways, 8); /* The commonest case, unrolled. */
    return store_victim_slowly(store, spot.ways);
}

static inline struct way *store_victim(struct store *store, uint64_t line)
{
    return store_victim_at(store, store_spot(store, line));
}

/* The same among `count` neighbouring ways of one set. */
struct way *store_victim_among(struct store *store, struct way *first, uint32_t count);

/* Takes the way's line out of the chains of wide sets, if it has one, and puts `line` in. */
void store_rechain(struct store *store, struct way *way, uint64_t line);

enum { SRRIP_BITS = 2, SRRIP_DISTANT = 3, SRRIP_NEW = 2 };

/* The line starts read-only, with a state of all zeros. */
HOT_BODY void store_put_at(struct store *store, struct spot spot, struct way *way, uint64_t now)
{
    if (G_LIKELY(spot.index))
        ((uint8_t *)(spot.index + 1))[way - spot.ways] = (uint8_t)spot.mark;
    else
        store_rechain(store, way, spot.line);
    if (store->gate)
        *store_gate(store, way->tag) = store->no_way;
    way->tag = spot.line | TAG_PRESENT | TAG_READ_ONLY;
    way->state = (struct line_state){0};
    store_use_at(store, spot, way, now);
    if (G_UNLIKELY(store->ranks))
        store->ranks[way - store->ways] = now << SRRIP_BITS | SRRIP_NEW;
}

static inline void store_put(struct store *store, struct way *way, uint64_t line, uint64_t now)
{
    store_put_at(store, store_spot(store, line), way, now);
}

void store_remove(struct store *store, struct way *way);
/* Two ways of one narrow set trade lines, which keep their ages. */
void store_swap(struct store *store, struct way *one, struct way *other);

#endif
