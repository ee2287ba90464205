#include "analysis/flow/strata.h"

#include "analysis/flow/ranking.h"

struct strata {
    struct path_set set;
    struct cutter *cutter;
    GPtrArray *repeats; /* For each stratum. */
    GArray *batch;
};

struct strata *strata_new(void)
{
    struct strata *strata = g_new(struct strata, 1);
    path_set_init(&strata->set);
    strata->cutter = cutter_new(&strata->set);
    strata->repeats = g_ptr_array_new_with_free_func(g_free);
    strata->batch = g_array_new(false, false, sizeof(uint32_t));
    return strata;
}

void strata_free(struct strata *strata)
{
    if (!strata)
        return;
    cutter_free(strata->cutter);
    path_set_clear(&strata->set);
    g_ptr_array_unref(strata->repeats);
    g_array_unref(strata->batch);
    g_free(strata);
}

static void count_pass(struct strata *strata, struct path *stratum, const uint64_t *repeats)
{
    if (stratum->count++ == 0)
        g_ptr_array_add(strata->repeats, g_new0(uint64_t, stratum->length));
    uint64_t *sums = strata->repeats->pdata[stratum->id];
    for (uint32_t i = 0; i < stratum->length; i++)
        sums[i] += repeats[i];
}

void strata_add(struct strata *strata, struct open_stratum *open, const struct cut *paths, size_t count,
                uint32_t limit)
{
    if (!open->paths)
        *open = (struct open_stratum){g_array_new(false, false, sizeof(uint32_t)),
                                      g_array_new(false, true, sizeof(uint64_t))};
    size_t known = open->paths->len, added = 0;
    uint32_t latest = known ? g_array_index(open->paths, uint32_t, known - 1) : UINT32_MAX;
    uint32_t *ids = (uint32_t *)g_array_set_size(strata->batch, (guint)count)->data;
    uint64_t *repeats = (uint64_t *)g_array_set_size(open->repeats, (guint)(known + count))->data;
    for (size_t i = 0; i < count; i++) {
        if (paths[i].path->id != latest)
            latest = ids[added++] = paths[i].path->id;
        repeats[known + added - 1] += paths[i].repeats;
    }

    size_t cut_count = 0, used = 0;
    const struct cut *cuts = cutter_cut(strata->cutter, open->paths, ids, added, limit, &cut_count);
    for (size_t i = 0; i < cut_count; i++) {
        for (uint32_t pass = 0; pass < cuts[i].repeats; pass++, used += cuts[i].path->length)
            count_pass(strata, cuts[i].path, repeats + used);
    }
    g_array_set_size(g_array_remove_range(open->repeats, 0, (guint)used), open->paths->len);
}

void strata_end(struct strata *strata, struct open_stratum *open)
{
    count_pass(strata, path_set_intern(&strata->set, (uint32_t *)open->paths->data, open->paths->len),
               (uint64_t *)open->repeats->data);
    g_array_unref(open->paths);
    g_array_unref(open->repeats);
}

size_t strata_count(const struct strata *strata)
{
    return strata->set.paths->len;
}

const uint64_t *strata_repeats(const struct strata *strata, const struct path *stratum)
{
    return strata->repeats->pdata[stratum->id];
}

GArray *strata_rank(const struct path_profile *profile, size_t top)
{
    const struct strata *strata = profile->strata;
    GArray *ranking = g_array_set_size(ranking_new(), strata->set.paths->len);
    for (guint id = 0; id < ranking->len; id++) {
        const struct path *stratum = strata->set.paths->pdata[id];
        const uint64_t *repeats = strata_repeats(strata, stratum);
        struct ranked_path *entry = &g_array_index(ranking, struct ranked_path, id);
        *entry = (struct ranked_path){.path = stratum, .count = stratum->count};
        for (uint32_t i = 0; i < stratum->length; i++)
            entry->instructions += repeats[i] * path_profile_path(profile, stratum->items[i])->instructions;
    }
    return ranking_finish(ranking, top);
}
