/* cutter.c: where a path ends is as hard to predict as the traced program's own branches, and a large
 * program's paths do not fit the cache. So a batch takes three passes: one without branches marks the ends,
 * the next fetches the paths that are likely meant, and the last compares them. */
#include "analysis/flow/cutter.h"

#include "base/bytes.h"

enum { GROUP = 64, CACHE_LINE_BYTES = 64 };

/* One or more paths in a row that are the same. */
struct found {
    uint64_t hash;
    uint32_t length, repeats;
};

struct marker {
    uint32_t *seen_at; /* For each item, the clock when it was last met. */
    uint32_t clock, start;
    uint64_t hash;    /* Of all items so far. */
    uint64_t goes_on; /* A bit for each of the latest items: it is not a repeat. */
};

struct cutter {
    struct path_set *set;
    GArray *seen_at;
    uint32_t clock;
    struct buffer items, found, cuts;
};

static inline uint64_t rotate(uint64_t value, size_t bits)
{
    return value << (bits % 64) | value >> (-bits % 64);
}

/* The hash of any part follows from those before and after it: after ^ rotate(before, length). */
static inline uint64_t roll(uint64_t hash, uint32_t item)
{
    return rotate(hash, 1) ^ item * UINT64_C(0xd6e8feb86659fd93);
}

void path_set_init(struct path_set *set)
{
    *set = (struct path_set){.paths = g_ptr_array_new_with_free_func(g_free)};
    map64_grow(&set->index);
}

void path_set_clear(struct path_set *set)
{
    map64_clear(&set->index);
    g_ptr_array_unref(set->paths);
}

static struct path *path_at(uint64_t value)
{
    return (struct path *)(uintptr_t)value;
}

static struct path *add_path(struct path_set *set, const uint32_t *items, size_t length)
{
    struct path *path = g_malloc(sizeof *path + length * sizeof *items);
    *path = (struct path){.id = set->paths->len, .length = (uint32_t)length};
    memcpy(path->items, items, length * sizeof *items);
    g_ptr_array_add(set->paths, path);
    return path;
}

/* Paths with one hash take the keys that follow it. */
static inline struct path *intern(struct path_set *set, const uint32_t *items, size_t length, uint64_t hash)
{
    for (;; hash++) {
        uint64_t *value = map64_at(&set->index, hash);
        if (!*value)
            *value = (uintptr_t)add_path(set, items, length);
        struct path *path = path_at(*value);
        if (path->length == length && memcmp(path->items, items, length * sizeof *items) == 0)
            return path;
    }
}

struct path *path_set_intern(struct path_set *set, const uint32_t *items, size_t length)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = roll(hash, items[i]);
    return intern(set, items, length, hash);
}

struct cutter *cutter_new(struct path_set *set)
{
    struct cutter *cutter = g_new(struct cutter, 1);
    *cutter = (struct cutter){.set = set, .seen_at = g_array_new(false, true, sizeof(uint32_t)), .clock = 1};
    return cutter;
}

void cutter_free(struct cutter *cutter)
{
    g_array_unref(cutter->seen_at);
    buffer_free(&cutter->items);
    buffer_free(&cutter->found);
    buffer_free(&cutter->cuts);
    g_free(cutter);
}

static inline void mark(struct marker *at, uint32_t item, uint64_t *hash_before)
{
    uint32_t seen = at->seen_at[item];
    at->seen_at[item] = at->clock;
    at->goes_on += at->goes_on + (seen < at->start);
    at->start = __builtin_expect_with_probability(seen < at->start, 1, 0.5) ? at->start : at->clock;
    at->clock++;
    *hash_before = at->hash;
    at->hash = roll(at->hash, item);
}

/* Returns a bit for each item that starts a path, the first item's on top, and stores the hash before each.
 * Virtual machines often forbid a load to pass a store of unknown address, so items are loaded four at once.
 */
static inline uint64_t mark_group(struct marker *marker, const uint32_t *items, size_t count,
                                  uint64_t *hashes)
{
    struct marker at = *marker;
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        uint32_t a = items[i], b = items[i + 1], c = items[i + 2], d = items[i + 3];
        mark(&at, a, &hashes[i]);
        mark(&at, b, &hashes[i + 1]);
        mark(&at, c, &hashes[i + 2]);
        mark(&at, d, &hashes[i + 3]);
    }
    for (; i < count; i++)
        mark(&at, items[i], &hashes[i]);
    *marker = at;
    return ~at.goes_on << (GROUP - count);
}

static size_t find_paths(struct cutter *cutter, const uint32_t *items, size_t count, struct found *found)
{
    struct marker marker = {(uint32_t *)cutter->seen_at->data, cutter->clock, cutter->clock, 0, 0};
    const struct map64 index = cutter->set->index;
    struct found *next = found;
    size_t start = 0;
    uint64_t hash_before = 0;
    for (size_t first = 0; first < count; first += GROUP) {
        uint64_t hashes[GROUP];
        for (uint64_t starts = mark_group(&marker, items + first, MIN(GROUP, count - first), hashes);
             starts;) {
            size_t i = (size_t)__builtin_clzll(starts), length = first + i - start;
            starts ^= UINT64_C(1) << (GROUP - 1 - i);
            *next = (struct found){hashes[i] ^ rotate(hash_before, length), (uint32_t)length, 1};
            __builtin_prefetch(map64_home(&index, next++->hash));
            hash_before = hashes[i];
            start += length;
        }
    }
    cutter->clock = marker.clock;
    return (size_t)(next - found);
}

/* Merges repeats, and starts to fetch each path. Returns how many are left. */
static size_t merge_and_fetch(const struct map64 *index, const uint32_t *items, struct found *found,
                              size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; kept++) {
        struct found first = found[i];
        size_t repeats = 1, length = first.length;
        while (i > 0 && i + repeats < count && found[i + repeats].hash == first.hash &&
               found[i + repeats].length == length)
            repeats++;
        if (repeats > 1 && memcmp(items, items + length, (repeats - 1) * length * sizeof *items) == 0)
            first.repeats = (uint32_t)repeats;
        const char *path = (const char *)path_at(map64_probe(index, first.hash)->value);
        __builtin_prefetch(path);
        __builtin_prefetch(path ? path + CACHE_LINE_BYTES : path);
        found[kept] = first;
        items += first.repeats * length;
        i += first.repeats;
    }
    return kept;
}

const struct cut *cutter_cut(struct cutter *cutter, GArray *open, const uint32_t *items, size_t count,
                             uint32_t limit, size_t *cut_count)
{
    size_t total = open->len + count;
    uint32_t *all = buffer_as_array(&cutter->items, total, sizeof *all), *end = all + total;
    if (open->len)
        memcpy(all, open->data, open->len * sizeof *all);
    if (count)
        memcpy(all + open->len, items, count * sizeof *all);
    if (total >= UINT32_MAX - cutter->clock) {
        g_array_set_size(cutter->seen_at, 0);
        cutter->clock = 1;
    }
    if (cutter->seen_at->len < limit)
        g_array_set_size(cutter->seen_at, limit);

    struct found *found = buffer_as_array(&cutter->found, total, sizeof *found);
    *cut_count = merge_and_fetch(&cutter->set->index, all, found, find_paths(cutter, all, total, found));
    struct cut *cuts = buffer_as_array(&cutter->cuts, *cut_count, sizeof *cuts);
    for (size_t i = 0, cut_total = *cut_count; i < cut_total; i++) {
        cuts[i] = (struct cut){intern(cutter->set, all, found[i].length, found[i].hash), found[i].repeats};
        all += (size_t)found[i].repeats * found[i].length;
    }
    g_array_append_vals(g_array_set_size(open, 0), all, (guint)(end - all));
    return cuts;
}
