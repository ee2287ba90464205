/* cutter.c: where a path ends is as hard to predict as the traced program's own branches, and a large
 * program's paths do not fit the cache. So a batch takes separate passes: one without branches finds the ends
 * and the hashes, and the next ones fetch the table's entries and the paths well before they are compared. */
#include "analysis/paths/cutter.h"

#include "trace/bytes.h"

enum { LOOK_AHEAD = 8 };

struct ending {
    uint64_t hash;
    size_t end;
};

struct cutter {
    struct path_set *set;
    GArray *seen_at; /* For each item, the clock when it was last met. */
    uint32_t clock;
    struct buffer items, endings, cuts;
};

static inline uint64_t hash_step(uint64_t hash, uint32_t item)
{
    return (hash << 7 | hash >> 57) + (item + UINT64_C(1)) * UINT64_C(0xd6e8feb86659fd93);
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
        hash = hash_step(hash, items[i]);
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
    buffer_free(&cutter->endings);
    buffer_free(&cutter->cuts);
    g_free(cutter);
}

static size_t find_endings(struct cutter *cutter, const uint32_t *items, size_t count, uint32_t limit,
                           struct ending *endings)
{
    if (count >= UINT32_MAX - cutter->clock) {
        g_array_set_size(cutter->seen_at, 0);
        cutter->clock = 1;
    }
    if (cutter->seen_at->len < limit)
        g_array_set_size(cutter->seen_at, limit);
    uint32_t *seen_at = (uint32_t *)cutter->seen_at->data;
    uint32_t clock = cutter->clock, start = clock;
    uint64_t hash = 0;
    struct ending *next = endings;
    for (size_t i = 0; i < count; i++, clock++) {
        uint32_t item = items[i];
        uint64_t goes_on = 0 - (uint64_t)(seen_at[item] < start);
        seen_at[item] = clock;
        *next = (struct ending){hash, i};
        next += 1 + goes_on;
        start = MAX(start, clock & ~(uint32_t)goes_on);
        hash = hash_step(hash & goes_on, item);
    }
    cutter->clock = clock;
    return (size_t)(next - endings);
}

/* How many paths in a row, from the one that starts at `start`, are the same. */
static size_t count_repeats(const uint32_t *items, size_t start, const struct ending *endings, size_t count)
{
    size_t length = endings[0].end - start, repeats = 1;
    while (repeats < count && endings[repeats].hash == endings[0].hash &&
           endings[repeats].end == endings[repeats - 1].end + length)
        repeats++;
    bool same = repeats > 1 &&
                memcmp(items + start, items + start + length, (repeats - 1) * length * sizeof *items) == 0;
    return same ? repeats : 1;
}

static inline void fetch_ahead(const struct map64 *index, const struct ending *endings, size_t left)
{
    if (left <= 2 * LOOK_AHEAD)
        return;
    __builtin_prefetch(map64_home(index, endings[2 * LOOK_AHEAD].hash));
    const char *path = (const char *)path_at(map64_home(index, endings[LOOK_AHEAD].hash)->value);
    __builtin_prefetch(path);
}

const struct cut *cutter_cut(struct cutter *cutter, GArray *open, const uint32_t *items, size_t count,
                             uint32_t limit, size_t *cut_count)
{
    size_t total = open->len + count;
    uint32_t *all = buffer_as_array(&cutter->items, total, sizeof *all);
    if (open->len)
        memcpy(all, open->data, open->len * sizeof *all);
    if (count)
        memcpy(all + open->len, items, count * sizeof *all);
    struct ending *endings = buffer_as_array(&cutter->endings, total, sizeof *endings);
    size_t ending_count = find_endings(cutter, all, total, limit, endings);

    struct cut *cuts = buffer_as_array(&cutter->cuts, ending_count, sizeof *cuts), *next = cuts;
    size_t start = 0;
    for (size_t i = 0; i < ending_count;) {
        fetch_ahead(&cutter->set->index, endings + i, ending_count - i);
        size_t repeats = i == 0 ? 1 : count_repeats(all, start, endings + i, ending_count - i);
        struct path *path = intern(cutter->set, all + start, endings[i].end - start, endings[i].hash);
        *next++ = (struct cut){path, (uint32_t)repeats};
        i += repeats;
        start = endings[i - 1].end;
    }
    g_array_append_vals(g_array_set_size(open, 0), all + start, (guint)(total - start));
    *cut_count = (size_t)(next - cuts);
    return cuts;
}
