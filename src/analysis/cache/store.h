/* store.h: the sets and ways of one cache: where a line is, and which line goes next.
 *
 * A hit does the same under every replacement policy: it writes the time into the way. A policy works its own
 * state out from those times when it must choose, which is far rarer. Times only grow, and start above 0. */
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

struct way {
    uint64_t tag, used;
};

/* What else is known of a line. MESI's Modified is `dirty`, Shared is `shared`, and Exclusive is neither. */
struct line_state {
    uint32_t writer;    /* The row that made it dirty. */
    uint16_t signature; /* In a hybrid cache: of the instruction that brought it in. */
    uint8_t nvm_writes; /* In a hybrid cache: since it came to a non-volatile way. */
    bool dirty : 1, shared : 1, was_written : 1;
};

enum { STORE_HINTS = 8192 };

struct store {
    struct way *ways; /* Set by set. One more follows them, which no line matches. */
    struct line_state *states;
    uint64_t line_mask; /* Clears the offset in a line. */
    unsigned line_shift;
    uint32_t set_count, way_count;
    bool sets_are_masked; /* Their number is a power of two. */
    enum replacement replacement;
    uint64_t *ranks; /* FIFO: when the line came. SRRIP: its prediction, below the time that that was made. */
    GRand *random;
    /* Or NULL. By the low bits of a line's number: the way of one such line, or that last way. */
    struct way **hints;
    /* Only where sets are too wide to search. */
    GHashTable *index;
    struct wide_set *wide_sets;
};

void store_init(struct store *store, const struct level_config *config, bool with_hints);
void store_clear(struct store *store);

static inline uint64_t way_line(const struct way *way)
{
    return way->tag & ~(uint64_t)TAG_FLAGS;
}

static inline struct line_state *store_state(const struct store *store, const struct way *way)
{
    return &store->states[way - store->ways];
}

/* The first way of the line's set. */
static inline struct way *store_set(const struct store *store, uint64_t line)
{
    uint64_t number = line >> store->line_shift;
    uint64_t set = store->sets_are_masked ? number & (store->set_count - 1) : number % store->set_count;
    return &store->ways[set * store->way_count];
}

static inline struct way **store_hint(const struct store *store, uint64_t address)
{
    return &store->hints[address >> store->line_shift & (STORE_HINTS - 1)];
}

struct way *store_search(const struct store *store, uint64_t line);

/* `line` is a line's address. NULL if it is absent. */
static inline struct way *store_find(const struct store *store, uint64_t line)
{
    if (store->hints) {
        struct way *way = *store_hint(store, line);
        if ((way->tag | TAG_UNUSED | TAG_READ_ONLY) == (line | TAG_FLAGS))
            return way;
    }
    return store_search(store, line);
}

/* The way that `line` should take: an empty one, or else the policy's choice. store_put must follow. */
struct way *store_victim(struct store *store, uint64_t line);
/* The same among `count` neighbouring ways of one set. */
struct way *store_victim_among(struct store *store, struct way *first, uint32_t count);

/* The line starts read-only, with a state of all zeros. */
void store_put(struct store *store, struct way *way, uint64_t line, uint64_t now);
void store_remove(struct store *store, struct way *way);
/* Two ways of one set trade lines, which keep their ages. Not for a store with hints. */
void store_swap(struct store *store, struct way *one, struct way *other);

#endif
