#include "analysis/cache/cache_analysis.h"

#include "analysis/support/interleaving.h"

const char *const miss_class_names[MISS_CLASSES] = {"cold", "capacity", "conflict", "coherence"};
const char *const hybrid_part_names[PARTS] = {"SRAM", "NVM"};

/* An answer, with all that it points into. */
struct cache_run {
    struct cache_answer answer;
    struct cache_settings settings;
    struct cache_model *model;
    struct scan *scan;
};

static void free_answer(void *answer)
{
    struct cache_run *whole = answer;
    scan_free(whole->scan);
    cache_model_free(whole->model);
    g_free(whole);
}

static bool has_accesses(const struct cache_result *result, GError **error)
{
    uint64_t accesses = 0;
    for (enum level level = 0; level < LEVELS; level++)
        accesses += sum_of_kinds(result->levels[level].accesses);
    return analysis_has_accesses(accesses, result->instructions, result->warmup_instructions,
                                 "reaches these caches", error);
}

static struct cache_settings default_settings(void)
{
    struct cache_settings settings = {.job.by = BY_NOTHING};
    cache_config_of_machine(&settings.job.config);
    return settings;
}

static void *run(const struct analysis_input *input, const void *settings, GError **error)
{
    struct cache_run *whole = g_new(struct cache_run, 1);
    whole->settings = settings ? *(const struct cache_settings *)settings : default_settings();
    whole->model = cache_model_new(selection_trace(input->selection), &whole->settings.job);
    whole->scan = cache_model_scan(whole->model, input->selection);
    cache_model_feed_all(whole->model, whole->scan);
    const struct cache_result *result = cache_model_result(whole->model);
    for (enum level level = 0; level < LEVELS; level++)
        if (result->levels[level].invalidations)
            interleaving_was_counted(input->selection);
    uint64_t top = whole->settings.top ? whole->settings.top : UINT64_MAX;
    whole->answer = (struct cache_answer){&whole->settings.job, result, MIN(top, result->row_count)};
    if (has_accesses(result, error))
        return &whole->answer;
    free_answer(whole);
    return NULL;
}

const struct analysis cache_analysis = {
    .name = "cache",
    .detail = DETAIL_FULL,
    .run = run,
    .to_json = cache_json,
    .free = free_answer,
};
