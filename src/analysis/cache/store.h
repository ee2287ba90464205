/* store.h: the sets and ways of one cache: where a line is, and which line goes next.
 *
 * A hit does the same under every replacement policy: it writes the time into the way. A policy works its own
 * state out from those times when it must choose, which is far rarer. Times only grow, and start above 0.
 *
 * No set is searched. A hash table with chains finds a line, or tells at once that it is absent. */
#ifndef FURROW_ANALYSIS_CACHE_STORE_H
#define FURROW_ANALYSIS_CACHE_STORE_H

#include "analysis/cache/config.h"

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
    struct way *next; /* In its chain. */
    struct line_state state;
};

enum { GATE_BUCKETS = 8192 };

struct store {
    struct way *ways; /* Set by set. */
    struct way **buckets, *chain_end;
    /* Unless it is gated: by bucket, the line at the head with TAG_PRESENT, or 0. Ways lie far apart, and
     * this spares a hit the wait for one. */
    uint64_t *heads;
    uint64_t bucket_mask;
    uint64_t line_mask; /* Clears the offset in a line. */
    unsigned line_shift;
    uint32_t set_count, way_count;
    uint32_t
        set_stride; /* In ways. It is odd in a large store, or first ways would crowd the host's caches. */
    bool sets_are_masked; /* Their number is a power of two. */
    /* Its GATE_BUCKETS go by the low bits of a line's number, the line that was found last heads its chain,
     * and chains end in a way that no line matches. So quick.h need only look at the head. */
    bool is_gated;
    enum replacement replacement;
    uint64_t *ranks; /* FIFO: when the line came. SRRIP: its prediction, below the time that that was made. */
    GRand *random;
    struct wide_set *wide_sets; /* Only where sets are too wide to go over on each miss. */
};

void store_init(struct store *store, const struct level_config *config, bool wants_gate);
void store_clear(struct store *store);

static inline uint64_t way_line(const struct way *way)
{
    return way->tag & ~(uint64_t)TAG_FLAGS;
}

/* The first way of the line's set. */
static inline struct way *store_set(const struct store *store, uint64_t line)
{
    uint64_t number = line >> store->line_shift;
    uint64_t set = store->sets_are_masked ? number & (store->set_count - 1) : number % store->set_count;
    return &store->ways[set * store->set_stride];
}

/* Has the host load the ways of the line's set. */
static inline void store_prefetch(const struct store *store, uint64_t line)
{
    const struct way *set = store_set(store, line);
    for (uint32_t i = 0; i < MIN(store->way_count, 16); i += 2)
        __builtin_prefetch(set + i);
}

/* Neighbouring lines get neighbouring buckets, which the host's own caches like. */
static inline struct way **store_bucket(const struct store *store, uint64_t line)
{
    uint64_t number = line >> store->line_shift;
    if (store->is_gated)
        return &store->buckets[number & (GATE_BUCKETS - 1)];
    return &store->buckets[(number + ((number & ~store->bucket_mask) * UINT64_C(0x9e3779b97f4a7c15) >> 37)) &
                           store->bucket_mask];
}

/* Puts the way at the head of its chain. */
static inline void store_link(const struct store *store, struct way **bucket, struct way *way)
{
    way->next = *bucket;
    *bucket = way;
    if (!store->is_gated)
        store->heads[bucket - store->buckets] = way_line(way) | TAG_PRESENT;
}

/* `line` is a line's address. NULL if it is absent. */
static inline struct way *store_find(const struct store *store, uint64_t line)
{
    struct way **bucket = store_bucket(store, line);
    if (!store->is_gated && store->heads[bucket - store->buckets] == (line | TAG_PRESENT))
        return *bucket;
    for (struct way **link = bucket, *way; (way = *link) != store->chain_end; link = &way->next) {
        if (way_line(way) == line) {
            *link = way->next;
            store_link(store, bucket, way);
            return way;
        }
    }
    return NULL;
}

/* Of at most 256 ways. An empty one is the least recent of all. */
static inline struct way *least_recent(struct way *first, uint32_t count)
{
    uint64_t least = UINT64_MAX;
#pragma GCC unroll 16
    for (uint32_t i = 0; i < count; i++)
        least = MIN(least, first[i].used << 8 | i);
    return first + (least & 0xff);
}

struct way *store_victim_slowly(struct store *store, struct way *set);

/* The way that `line` should take: an empty one, or else the policy's choice. store_put must follow. */
static inline struct way *store_victim(struct store *store, uint64_t line)
{
    struct way *set = store_set(store, line);
    if (store->replacement == REPLACE_LRU && store->way_count == 8)
        return least_recent(set, 8); /* The commonest cases, unrolled. */
    if (store->replacement == REPLACE_LRU && store->way_count == 16)
        return least_recent(set, 16);
    return store_victim_slowly(store, set);
}

/* The same among `count` neighbouring ways of one set. */
struct way *store_victim_among(struct store *store, struct way *first, uint32_t count);

static inline void store_unlink(struct store *store, const struct way *way)
{
    struct way **link = store_bucket(store, way->tag);
    if (!store->is_gated)
        store->heads[link - store->buckets] = 0;
    while (*link != way)
        link = &(*link)->next;
    *link = way->next;
}

enum { SRRIP_BITS = 2, SRRIP_DISTANT = 3, SRRIP_NEW = 2 };

/* The line starts read-only, with a state of all zeros. */
static inline void store_put(struct store *store, struct way *way, uint64_t line, uint64_t now)
{
    if (way->tag)
        store_unlink(store, way);
    *way = (struct way){line | TAG_PRESENT | TAG_READ_ONLY, .used = now};
    store_link(store, store_bucket(store, line), way);
    if (store->ranks)
        store->ranks[way - store->ways] = now << SRRIP_BITS | SRRIP_NEW;
}

void store_remove(struct store *store, struct way *way);
/* Two ways of one narrow set trade lines, which keep their ages. */
void store_swap(struct store *store, struct way *one, struct way *other);

#endif
