/* lifetime_index.c: finds what lay at an address at any time. Allocators use the same places again and again,
 * so lifetimes are grouped by image, place and name, and a group is searched by time. */
#include "analysis/sql/parts.h"

struct group {
    uint64_t address, end;
    uint64_t furthest_end; /* Of this and the image's groups before it. */
    uint32_t image;
    unsigned first, count; /* In `sorted`. */
};

struct lifetime_index {
    GPtrArray *sorted;
    GArray *groups;
};

#define COMPARE(a, b) ((a) < (b) ? -1 : (a) > (b))

static int compare_places(const struct lifetime *a, const struct lifetime *b, const struct trace_info *info)
{
    const uint64_t left[] = {info->threads[a->thread].start.image, a->address, a->size, (uintptr_t)a->name,
                             a->allocator};
    const uint64_t right[] = {info->threads[b->thread].start.image, b->address, b->size, (uintptr_t)b->name,
                              b->allocator};
    for (size_t i = 0; i < G_N_ELEMENTS(left); i++) {
        if (left[i] != right[i])
            return COMPARE(left[i], right[i]);
    }
    return 0;
}

static int compare_lifetimes(const void *left, const void *right, void *info)
{
    const struct lifetime *a = *(const struct lifetime *const *)left,
                          *b = *(const struct lifetime *const *)right;
    int order = compare_places(a, b, info);
    return order ? order : COMPARE(a, b);
}

static struct lifetime_index *build(struct database *database)
{
    lifetimes_read(database, true);
    struct lifetime_index *index = g_new(struct lifetime_index, 1);
    *index = (struct lifetime_index){g_ptr_array_new(), g_array_new(false, false, sizeof(struct group))};
    for (unsigned i = 0; i < database->lifetimes->len; i++) {
        struct lifetime *lifetime = &g_array_index(database->lifetimes, struct lifetime, i);
        if (lifetime->name)
            g_ptr_array_add(index->sorted, lifetime);
    }
    g_ptr_array_sort_with_data(index->sorted, compare_lifetimes, (void *)database->info);
    struct group last = {.image = NO_IMAGE};
    for (unsigned i = 0; i < index->sorted->len; i += last.count) {
        const struct lifetime *first = index->sorted->pdata[i];
        uint32_t image = database->info->threads[first->thread].start.image;
        uint64_t end = first->address + first->size;
        last = (struct group){first->address, end, MAX(end, image == last.image ? last.furthest_end : 0),
                              image,          i,   1};
        while (i + last.count < index->sorted->len &&
               !compare_places(first, index->sorted->pdata[i + last.count], database->info))
            last.count++;
        g_array_append_val(index->groups, last);
    }
    return index;
}

void lifetime_index_free(struct lifetime_index *index)
{
    if (!index)
        return;
    g_ptr_array_unref(index->sorted);
    g_array_unref(index->groups);
    g_free(index);
}

/* The group's latest lifetime that starts by then, or NULL. */
static const struct lifetime *latest_by(const struct lifetime_index *index, const struct group *group,
                                        int64_t time_ns)
{
    const struct lifetime *const *members =
        (const struct lifetime *const *)index->sorted->pdata + group->first;
    unsigned low = 0;
    for (unsigned high = group->count; low < high;) {
        unsigned middle = low + (high - low) / 2;
        if (members[middle]->from_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? members[low - 1] : NULL;
}

void lifetimes_name(struct database *database, uint32_t image, struct bounds times, uint64_t address,
                    bool marks, GPtrArray *names)
{
    if (!database->index)
        database->index = build(database);
    const struct group *groups = (const struct group *)database->index->groups->data;
    unsigned after = 0;
    for (unsigned high = database->index->groups->len; after < high;) {
        unsigned middle = after + (high - after) / 2;
        if (groups[middle].image != image ? groups[middle].image < image : groups[middle].address <= address)
            after = middle + 1;
        else
            high = middle;
    }
    for (unsigned i = after; i-- > 0 && groups[i].image == image && groups[i].furthest_end > address;) {
        const struct lifetime *found =
            groups[i].end > address ? latest_by(database->index, &groups[i], times.high) : NULL;
        if (found && found->until_ns >= times.low && (found->allocator == ALLOCATORS) == marks)
            g_ptr_array_add(names, (void *)found->name);
    }
}
