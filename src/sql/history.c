/* history.c: finds what lay at an address at any time, by playing again the changes that covered it.
 * Allocators use the same places again and again, so changes are grouped by space, layer and range, and a
 * group is searched by time. */
#include "sql/history.h"

#include "base/intern.h"
#include "symbols/spans.h"

#define COMPARE(a, b) ((a) < (b) ? -1 : (a) > (b))

struct entry {
    uint64_t start, end;
    int64_t time_ns;
    const char *name; /* Interned; NULL where an object ends. */
    uint32_t step;    /* Entries of one step happened at once: no state between them was ever visible. */
    uint32_t map;     /* Its space and layer: see map_of. */
};

struct history_group {
    uint64_t start, end;
    uint64_t furthest_end; /* Of this and the map's groups before it. */
    uint32_t map;
    unsigned first, count; /* In `sorted`. */
};

/* A space starts as a copy of what the first `entries` made of its parent. */
struct descent {
    uint32_t parent;
    unsigned entries;                     /* 0 if it starts empty. */
    uint32_t last_child, earlier_sibling; /* Or 0, which is nobody's child. */
};

/* Groups of one space that lie near each other. */
struct history_cluster {
    struct span span;
    uint32_t space;
};

struct history {
    GArray *entries;  /* In time order. */
    GArray *descents; /* By space. */
    uint32_t steps;

    GArray *sorted, *groups; /* NULL until the first question. The first has places in `entries`. */
    GArray *found;           /* The places of the entries that bear on the current question. */
    GArray *clusters;        /* NULL until the first question about any space. */
};

/* Each layer of each space is one map of addresses. */
static uint32_t map_of(uint32_t space, unsigned layer)
{
    return space * OBJECT_LAYERS + layer;
}

static const struct entry *entry_at(const struct history *history, const GArray *places, unsigned index)
{
    return &g_array_index(history->entries, struct entry, g_array_index(places, unsigned, index));
}

struct history *history_new(void)
{
    struct history *history = g_new(struct history, 1);
    *history = (struct history){.entries = g_array_new(false, false, sizeof(struct entry)),
                                .descents = g_array_new(false, true, sizeof(struct descent)),
                                .found = g_array_new(false, false, sizeof(unsigned))};
    return history;
}

void history_free(struct history *history)
{
    if (!history)
        return;
    g_array_unref(history->entries);
    g_array_unref(history->descents);
    g_array_unref(history->found);
    g_clear_pointer(&history->sorted, g_array_unref);
    g_clear_pointer(&history->groups, g_array_unref);
    g_clear_pointer(&history->clusters, g_array_unref);
    g_free(history);
}

void history_add(struct history *history, const GArray *changes, int64_t time_ns)
{
    for (unsigned i = 0; i < changes->len; i++) {
        const struct object_change *change = &g_array_index(changes, struct object_change, i);
        if (change->kind == OBJECTS_FORK) {
            g_array_set_size(history->descents, MAX(history->descents->len, change->space + 1));
            struct descent *all = (struct descent *)history->descents->data;
            all[change->space] =
                (struct descent){change->parent, history->entries->len, 0, all[change->parent].last_child};
            all[change->parent].last_child = change->space;
            continue;
        }
        const char *name = change->kind == OBJECT_BEGINS ? intern_string(change->object.origin->name) : NULL;
        struct entry entry = {change->start, change->end,    time_ns,
                              name,          history->steps, map_of(change->space, change->layer)};
        g_array_append_val(history->entries, entry);
    }
    history->steps++;
}

static int compare_ranges(const struct entry *a, const struct entry *b)
{
    return a->map != b->map       ? COMPARE(a->map, b->map)
           : a->start != b->start ? COMPARE(a->start, b->start)
                                  : COMPARE(a->end, b->end);
}

static int by_range(const void *left, const void *right, void *entries)
{
    const struct entry *all = entries;
    return compare_ranges(&all[*(const unsigned *)left], &all[*(const unsigned *)right]);
}

static void make_groups(struct history *history)
{
    GArray *sorted = history->sorted =
        g_array_sized_new(false, false, sizeof(unsigned), history->entries->len);
    for (unsigned i = 0; i < history->entries->len; i++)
        g_array_append_val(sorted, i);
    g_array_sort_with_data(sorted, by_range, history->entries->data); /* It is stable. */
    history->groups = g_array_new(false, false, sizeof(struct history_group));
    struct history_group last = {0};
    for (unsigned i = 0; i < sorted->len; i += last.count) {
        const struct entry *first = entry_at(history, sorted, i);
        uint64_t furthest_end = MAX(first->end, first->map == last.map ? last.furthest_end : 0);
        last = (struct history_group){first->start, first->end, furthest_end, first->map, i, 1};
        while (i + last.count < sorted->len &&
               !compare_ranges(first, entry_at(history, sorted, i + last.count)))
            last.count++;
        g_array_append_val(history->groups, last);
    }
}

/* The entries of one space that a question is about. */
struct history_period {
    struct bounds times;
    unsigned limit; /* Only those before this place. */
    bool at_limit;  /* Only what they left behind, whatever the times. */
};

/* Finds the group's entries within the period, and the last one before it. */
static void search_group(struct history *history, const struct history_group *group,
                         const struct history_period *period)
{
    const unsigned *places = &g_array_index(history->sorted, unsigned, group->first);
    const struct entry *entries = (const struct entry *)history->entries->data;
    unsigned before = 0;
    for (unsigned high = group->count; before < high;) {
        unsigned middle = before + (high - before) / 2;
        if (period->at_limit ? places[middle] < period->limit
                             : entries[places[middle]].time_ns < period->times.low)
            before = middle + 1;
        else
            high = middle;
    }
    unsigned end = before;
    while (!period->at_limit && end < group->count && entries[places[end]].time_ns <= period->times.high)
        end++;
    unsigned first = before - (before > 0);
    g_array_append_vals(history->found, places + first, end - first);
}

static void search_space(struct history *history, uint32_t space, uint64_t address,
                         const struct history_period *period)
{
    const struct history_group *groups = (const struct history_group *)history->groups->data;
    unsigned after = 0;
    for (uint32_t map = map_of(space, 0); map < map_of(space + 1, 0); map++) {
        for (unsigned high = history->groups->len; after < high;) {
            unsigned middle = after + (high - after) / 2;
            if (groups[middle].map != map ? groups[middle].map < map : groups[middle].start <= address)
                after = middle + 1;
            else
                high = middle;
        }
        for (unsigned i = after; i-- > 0 && groups[i].map == map && groups[i].furthest_end > address;) {
            if (groups[i].end > address)
                search_group(history, &groups[i], period);
        }
    }
}

static int by_place(const void *left, const void *right)
{
    return COMPARE(*(const unsigned *)left, *(const unsigned *)right);
}

/* Whether the state after this found entry was to be seen within the times. */
static bool is_seen(const struct history *history, unsigned index, uint32_t space, struct bounds times)
{
    if (index + 1 == history->found->len)
        return true;
    const struct entry *next = entry_at(history, history->found, index + 1);
    return next->map / OBJECT_LAYERS == space && next->time_ns >= times.low &&
           next->step != entry_at(history, history->found, index)->step;
}

static void play(const struct history *history, uint32_t space, struct bounds times, GPtrArray *names)
{
    const char *layers[OBJECT_LAYERS] = {NULL};
    unsigned before = names->len, innermost = OBJECT_LAYERS;
    for (unsigned i = 0; i < history->found->len; i++) {
        const struct entry *entry = entry_at(history, history->found, i);
        layers[entry->map % OBJECT_LAYERS] = entry->name;
        unsigned top = 0;
        while (top < OBJECT_LAYERS && !layers[top])
            top++;
        if (top == OBJECT_LAYERS || !is_seen(history, i, space, times))
            continue;
        /* Several instructions share a nanosecond, so an object counts for all of its first and last. */
        if (times.low == times.high && top > innermost)
            continue;
        if (times.low == times.high && top < innermost)
            g_ptr_array_set_size(names, (int)before);
        innermost = top;
        if (!g_ptr_array_find(names, layers[top], NULL))
            g_ptr_array_add(names, (void *)layers[top]);
    }
}

void history_names(struct history *history, uint32_t space, struct bounds times, uint64_t address,
                   GPtrArray *names)
{
    if (!history->groups)
        make_groups(history);
    g_array_set_size(history->found, 0);
    search_space(history, space, address, &(struct history_period){.times = times});
    for (uint32_t child = space; child < history->descents->len;) {
        struct descent descent = g_array_index(history->descents, struct descent, child);
        if (descent.entries == 0)
            break;
        search_space(history, descent.parent, address,
                     &(struct history_period){.limit = descent.entries, .at_limit = true});
        child = descent.parent;
    }
    g_array_sort(history->found, by_place);
    play(history, space, times, names);
}

static void make_clusters(struct history *history)
{
    enum { NEAR_BYTES = 1 << 20 };
    history->clusters = g_array_new(false, false, sizeof(struct history_cluster));
    struct history_cluster *last = NULL;
    for (unsigned i = 0; i < history->groups->len; i++) {
        const struct history_group *group = &g_array_index(history->groups, struct history_group, i);
        if (last && group->map == group[-1].map &&
            group->start - MIN(group->start, last->span.end) < NEAR_BYTES) {
            last->span.end = MAX(last->span.end, group->end);
            continue;
        }
        struct history_cluster cluster = {{group->start, group->end, 0}, group->map / OBJECT_LAYERS};
        g_array_append_val(history->clusters, cluster);
        last = &g_array_index(history->clusters, struct history_cluster, history->clusters->len - 1);
    }
    spans_sort(history->clusters);
}

void history_spaces(struct history *history, uint64_t address, GArray *spaces)
{
    if (!history->groups)
        make_groups(history);
    if (!history->clusters)
        make_clusters(history);
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    for (const struct history_cluster *cluster = spans_find(history->clusters, address); cluster;
         cluster = spans_find_next(history->clusters, cluster, address)) {
        if (g_hash_table_add(listed, GUINT_TO_POINTER(cluster->space)))
            g_array_append_val(spaces, cluster->space);
    }
    const struct descent *descents = (const struct descent *)history->descents->data;
    for (unsigned i = 0; i < spaces->len; i++) {
        uint32_t space = g_array_index(spaces, uint32_t, i);
        for (uint32_t child = space < history->descents->len ? descents[space].last_child : 0; child;
             child = descents[child].earlier_sibling) {
            if (g_hash_table_add(listed, GUINT_TO_POINTER(child)))
                g_array_append_val(spaces, child);
        }
    }
}
