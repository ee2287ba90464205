#include "sql/placements.h"

struct placements {
    size_t image_count;
    GPtrArray *lists; /* Of struct placement: by image, and then for any. */
};

static int compare_placements(const void *left, const void *right)
{
    const struct placement *a = left, *b = right;
    if (a->module != b->module)
        return a->module < b->module ? -1 : 1;
    return (a->bias > b->bias) - (a->bias < b->bias);
}

static void drop_repeats(GArray *list)
{
    g_array_sort(list, compare_placements);
    struct placement *all = (struct placement *)list->data;
    guint kept = 0;
    for (guint i = 0; i < list->len; i++) {
        if (kept == 0 || compare_placements(&all[kept - 1], &all[i]) != 0)
            all[kept++] = all[i];
    }
    g_array_set_size(list, kept);
}

struct placements *placements_new(const struct trace_info *info)
{
    GPtrArray *lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (size_t i = 0; i <= info->image_count; i++)
        g_ptr_array_add(lists, g_array_new(false, false, sizeof(struct placement)));
    for (size_t i = 0; i < info->mapping_count; i++) {
        const struct mapping *mapping = &info->mappings[i];
        const struct module *module = &info->modules[mapping->module];
        struct placement placement = {
            {module->start + mapping->bias, module->end + mapping->bias, 0}, mapping->module, mapping->bias};
        if (!mapping->loaded)
            continue;
        g_array_append_val(lists->pdata[mapping->image], placement);
        g_array_append_val(lists->pdata[info->image_count], placement);
    }
    for (guint i = 0; i < lists->len; i++) {
        drop_repeats(lists->pdata[i]);
        spans_sort(lists->pdata[i]);
    }
    struct placements *placements = g_new(struct placements, 1);
    *placements = (struct placements){info->image_count, lists};
    return placements;
}

void placements_free(struct placements *placements)
{
    if (placements)
        g_ptr_array_unref(placements->lists);
    g_free(placements);
}

const struct placement *placements_next(const struct placements *placements, uint32_t image, uint64_t address,
                                        const struct placement *previous)
{
    GArray *list = placements->lists->pdata[MIN(image, placements->image_count)];
    return previous ? spans_find_next(list, previous, address) : spans_find(list, address);
}
