#include "analysis/flow/ranking.h"

static void clear_entry(gpointer pointer)
{
    struct ranked_path *entry = pointer;
    g_clear_pointer(&entry->rotations, g_ptr_array_unref);
}

GArray *ranking_new(void)
{
    GArray *ranking = g_array_new(false, true, sizeof(struct ranked_path));
    g_array_set_clear_func(ranking, clear_entry);
    return ranking;
}

static gint by_instructions(gconstpointer first, gconstpointer second)
{
    const struct ranked_path *a = first, *b = second;
    return (a->instructions < b->instructions) - (a->instructions > b->instructions);
}

/* GLib's sorts are stable, so equals stay in order of arrival. */
GArray *ranking_finish(GArray *ranking, size_t top)
{
    g_array_sort(ranking, by_instructions);
    return top && top < ranking->len ? g_array_set_size(ranking, (guint)top) : ranking;
}

GArray *path_profile_rank(const struct path_profile *profile, size_t top)
{
    GArray *ranking = g_array_set_size(ranking_new(), profile->paths.paths->len);
    for (guint id = 0; id < ranking->len; id++) {
        const struct path *path = path_profile_path(profile, id);
        g_array_index(ranking, struct ranked_path, id) =
            (struct ranked_path){path, path->count, path->count * path->instructions, NULL};
    }
    return ranking_finish(ranking, top);
}

/* No block is in a path twice, so all rotations agree once the lowest id is turned to the front. */
static uint32_t cycle_of(struct path_set *cycles, const struct path *path, GArray *turned)
{
    uint32_t lowest = 0;
    for (uint32_t i = 1; i < path->length; i++)
        lowest = path->items[i] < path->items[lowest] ? i : lowest;
    g_array_append_vals(g_array_set_size(turned, 0), path->items + lowest, path->length - lowest);
    g_array_append_vals(turned, path->items, lowest);
    return path_set_intern(cycles, (uint32_t *)turned->data, turned->len)->id;
}

GArray *path_profile_rank_cycles(const struct path_profile *profile, size_t top, size_t *groups)
{
    g_autoptr(GArray) paths = path_profile_rank(profile, 0);
    g_autoptr(GArray) turned = g_array_new(false, false, sizeof(uint32_t));
    GArray *ranking = ranking_new();
    struct path_set cycles;
    path_set_init(&cycles);
    for (guint i = 0; i < paths->len; i++) {
        const struct ranked_path *member = &g_array_index(paths, struct ranked_path, i);
        uint32_t cycle = cycle_of(&cycles, member->path, turned);
        if (cycle == ranking->len)
            g_array_append_vals(ranking, &(struct ranked_path){member->path, 0, 0, g_ptr_array_new()}, 1);
        struct ranked_path *group = &g_array_index(ranking, struct ranked_path, cycle);
        group->count += member->count;
        group->instructions += member->instructions;
        g_ptr_array_add(group->rotations, (gpointer)member->path);
    }
    path_set_clear(&cycles);
    *groups = ranking->len;
    return ranking_finish(ranking, top);
}
