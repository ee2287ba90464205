/* store.h: the sets and ways of one cache: where a line is, and which line goes next.
 *
 * A hit does the same under every replacement policy: it notes the time for the way. A policy works its own
 * state out from those times when it must choose, which is far rarer. Times only grow, and start above 0.
 *
 * The exception is LRU below the first level, where hits are rare and the ways lie in the host's memory.
 *
 * A set's ways are not searched. An index of one byte a way tells where a line may be. */
#ifndef FURROW_ANALYSIS_CACHE_COMMON_STORE_H
#define FURROW_ANALYSIS_CACHE_COMMON_STORE_H

#include "analysis/cache/common/config.h"
#include "base/cpu.h"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

/* A tag is the line's address with these below it. An empty way is all zeros. */
enum {
    TAG_UNUSED = 1,    /* It was prefetched, and nothing has asked for it yet. */
    TAG_READ_ONLY = 2, /* A write has more to do than note the time. */
    TAG_PRESENT = 4,
    TAG_FLAGS = 7,
};

/* Of the way that an empty bucket leads to. No program has such an address. */
#define NO_LINE_TAG (UINT64_C(0xa5a5a5a5a5a50000) | TAG_UNUSED)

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
    uint64_t tag;
    struct line_state state;
};

enum {
    GATE_BUCKETS = 1 << 16,
    GATE_LEAD = 8,
    GATED_LINES = 32768 - GATE_LEAD,
    ORDERED_WAYS = 16,
    HOST_LINE_BYTES = 64
};

/* All that a hit in a first level needs, at fixed distances. Only the pages that are used take memory. */
struct gate_table {
    /* By the low bits of a line's number: twice the place in `ways` where such a line was found last; or 0,
     * where no line matches. */
    uint16_t buckets[GATE_BUCKETS];
    struct way ways[GATE_LEAD + GATED_LINES];
    uint64_t used[GATE_LEAD + GATED_LINES];
};

#define EACH_BYTE (UINT64_MAX / 255)
#define EACH_NIBBLE (UINT64_MAX / 15)

struct store {
    GPtrArray *memory;
    struct way *ways; /* Set by set. */
    uint64_t *used;   /* By way: the time of its last use. NULL if the store is ordered. */
    /* For each narrow set, `index_words`: a word for its order, and a byte for each way. That byte is the
     * mark of its line, or 0. Wide sets have no words. */
    uint64_t *index;
    struct gate_table *gate; /* Or NULL. It holds `ways` and `used`. */
    uint64_t line_mask;      /* Clears the offset in a line. */
    unsigned line_shift, index_words;
    uint32_t set_count, way_count;
    bool sets_are_masked; /* Their number is a power of two. */
    /* Instead of times, a set's order lists its ways, four bits each, from the one that was used last. */
    bool is_ordered;
    enum replacement replacement;
    uint64_t *ranks; /* FIFO: when the line came. SRRIP: its prediction, below the time that that was made. */
    GRand *random;
    struct way **chains; /* Of wide sets, by a line's hash. */
    struct way **next;   /* By way: the next in its chain. */
    uint64_t chain_mask;
    struct wide_set *wide_sets; /* Only where sets are too wide to go over on each miss. */
};

/* A first level may bring a zeroed `gate`, which must outlive the store. A lower one `may_order`. */
void store_init(struct store *store, const struct level_config *config, struct gate_table *gate,
                bool may_order);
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

/* Of a line's number. It is never 0. */
HOT_BODY uint64_t mark_of(uint64_t number)
{
    return MAX(number * UINT64_C(0x9e3779b97f4a7c15) >> 56, 1);
}

HOT_BODY uint64_t set_of(const struct store *store, uint64_t number)
{
    return G_LIKELY(store->sets_are_masked) ? number & (store->set_count - 1) : number % store->set_count;
}

/* `line` is a line's address. */
HOT_BODY struct spot store_spot(const struct store *store, uint64_t line)
{
    uint64_t number = line >> store->line_shift, set = set_of(store, number);
    return (struct spot){line, &store->ways[set * store->way_count], &store->index[set * store->index_words],
                         mark_of(number)};
}

/* The first way of the line's set. */
static inline struct way *store_set(const struct store *store, uint64_t line)
{
    return store_spot(store, line).ways;
}

HOT_BODY uint16_t *store_gate(const struct store *store, uint64_t line)
{
    return &store->gate->buckets[line >> store->line_shift & (GATE_BUCKETS - 1)];
}

HOT_BODY void spot_mark(struct spot spot, const struct way *way)
{
    ((uint8_t *)(spot.index + 1))[way - spot.ways] = (uint8_t)spot.mark;
}

struct way *store_find_chained(const struct store *store, uint64_t line);

/* A bit for each of 16 ways, from that word of the index on, that has the mark. */
HOT_BODY unsigned spot_candidates(struct spot spot, size_t word)
{
#if defined(__SSE2__)
    __m128i marks = _mm_loadu_si128((const __m128i *)(spot.index + word));
    return (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(marks, _mm_set1_epi8((char)spot.mark)));
#else
    unsigned found = 0;
    for (unsigned i = 0; i < 16; i++)
        found |= (unsigned)(((const uint8_t *)(spot.index + word))[i] == spot.mark) << i;
    return found;
#endif
}

/* Among those ways. NULL if the line is absent. */
HOT_BODY struct way *spot_find(struct spot spot, size_t word)
{
    for (unsigned found = spot_candidates(spot, word); found; found &= found - 1) {
        struct way *way = &spot.ways[(word - 1) * 8 + (unsigned)__builtin_ctz(found)];
        if (G_LIKELY(way_line(way) == spot.line))
            return way;
    }
    return NULL;
}

HOT_BODY struct way *store_find_at(const struct store *store, struct spot spot)
{
    if (G_UNLIKELY(store->chains))
        return store_find_chained(store, spot.line);
    struct way *way = NULL;
    for (size_t word = 1; !way && word < store->index_words; word += 2)
        way = spot_find(spot, word);
    return way;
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

/* These are for an ordered store alone, and do as their general forms do. */
HOT_BODY struct spot ordered_spot(const struct store *store, uint64_t line)
{
    uint64_t number = line >> store->line_shift, set = set_of(store, number);
    return (struct spot){line, &store->ways[set * store->way_count],
                         &store->index[set * index_words_for(ORDERED_WAYS)], mark_of(number)};
}

HOT_BODY struct way *ordered_victim(const struct store *store, struct spot spot)
{
    return &spot.ways[spot.index[0] >> 4 * (store->way_count - 1) & 15];
}

HOT_BODY void ordered_use(struct spot spot, const struct way *way)
{
    uint64_t order = spot.index[0], number = (uint64_t)(way - spot.ways),
             before = order_before(order, number);
    spot.index[0] = (order & ~before << 4) | (order & before) << 4 | number;
}

HOT_BODY void ordered_put(struct spot spot, struct way *way)
{
    *way = (struct way){.tag = spot.line | TAG_PRESENT | TAG_READ_ONLY};
    ordered_use(spot, way);
    spot_mark(spot, way);
}

/* Has the host load the way that the line will need: its own, or the victim. */
HOT_BODY void ordered_prefetch(const struct store *store, uint64_t line)
{
    struct spot spot = ordered_spot(store, line);
    unsigned victim = (unsigned)(ordered_victim(store, spot) - spot.ways);
    __builtin_prefetch(spot.ways +
                       __builtin_ctz(spot_candidates(spot, 1) | 1U << ORDERED_WAYS << victim) % ORDERED_WAYS);
}

/* Notes a hit. */
HOT_BODY void store_use_at(const struct store *store, struct spot spot, struct way *way, uint64_t now)
{
    if (store->is_ordered) {
        ordered_use(spot, way);
        return;
    }
    store->used[way - store->ways] = now;
    if (store->gate)
        *store_gate(store, spot.line) = (uint16_t)(2 * (way - store->gate->ways));
}

HOT_BODY void store_use(const struct store *store, struct way *way, uint64_t now)
{
    store_use_at(store, store_spot(store, way_line(way)), way, now);
}

/* Of at most 256 ways. An empty one is the least recent of all. */
HOT_BODY size_t least_recent(const uint64_t *used, uint32_t count)
{
    uint64_t least = UINT64_MAX;
    for (uint32_t i = 0; i < count; i++)
        least = MIN(least, used[i] << 8 | i);
    return (uint8_t)least;
}

struct way *store_victim_slowly(struct store *store, struct way *set);

/* The way that the line should take: an empty one, or else the policy's choice. store_put must follow. */
HOT_BODY struct way *store_victim_at(struct store *store, struct spot spot)
{
    return store->is_ordered ? ordered_victim(store, spot) : store_victim_slowly(store, spot.ways);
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
    if (G_LIKELY(!store->chains))
        spot_mark(spot, way);
    else
        store_rechain(store, way, spot.line);
    if (store->gate)
        *store_gate(store, way->tag) = 0;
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
