/* cache_json.c: the answer of the cache analysis as JSON. */
#include "analysis/cache/cache_analysis.h"

static void add_counts(json_object *object, const struct level_counts *counts)
{
    json_add_count(object, "accesses", sum_of_kinds(counts->accesses));
    json_add_count(object, "misses", sum_of_kinds(counts->misses));
    json_add_count(object, "reads", counts->accesses[ACCESS_FETCH] + counts->accesses[ACCESS_READ]);
    json_add_count(object, "writes", counts->accesses[ACCESS_WRITE]);
    json_add_count(object, "read_misses", counts->misses[ACCESS_FETCH] + counts->misses[ACCESS_READ]);
    json_add_count(object, "write_misses", counts->misses[ACCESS_WRITE]);
    json_add_count(object, "fetches", counts->accesses[ACCESS_FETCH]);
    json_add_count(object, "fetch_misses", counts->misses[ACCESS_FETCH]);
}

static void add_line_counts(json_object *object, const struct level_counts *counts, bool with_classes)
{
    json_add_count(object, "writebacks", counts->writebacks);
    json_add_count(object, "fills", counts->fills);
    json_add_count(object, "prefetches", counts->prefetches);
    json_add_count(object, "useful_prefetches", counts->useful_prefetches);
    json_add_count(object, "invalidations", counts->invalidations);
    json_add_count(object, "upgrades", counts->upgrades);
    for (size_t i = 0; with_classes && i < MISS_CLASSES; i++) {
        g_autofree char *key = g_strconcat(miss_class_names[i], "_misses", NULL);
        json_add_count(object, key, counts->classes[i]);
    }
}

static void add_model(json_object *object, const struct level_config *config, bool is_tlb)
{
    json_add_text(object, "geometry", geometry_source_names[config->source]);
    json_add_count(object, is_tlb ? "entries" : "size_bytes",
                   config->lines * (is_tlb ? 1 : config->line_bytes));
    json_add_count(object, "ways", config->ways);
    json_add_count(object, is_tlb ? "page_bytes" : "line_bytes", config->line_bytes);
    json_add_text(object, "replacement", replacement_names[config->replacement]);
    if (is_tlb)
        return;
    json_add_text(object, "write_policy", write_policy_names[config->write_policy]);
    json_add_flag(object, "write_allocate", !config->no_write_allocate);
    json_add_text(object, "inclusion", inclusion_names[config->inclusion]);
    json_add_text(object, "prefetch", prefetcher_names[config->prefetcher]);
    json_add_count(object, "prefetch_degree", config->prefetcher ? MAX(config->prefetch_degree, 1) : 0);
}

static void add_parts(json_object *object, const struct level_config *config,
                      const struct part_counts *counts)
{
    json_add_text(object, "placement", placement_names[config->placement]);
    json_object *parts = json_add_array(object, "parts");
    for (size_t i = 0; i < PARTS; i++) {
        json_object *part = json_append_object(parts);
        json_add_text(part, "name", hybrid_part_names[i]);
        json_add_count(part, "ways", i == PART_NVM ? config->nvm_ways : config->ways - config->nvm_ways);
        json_add_count(part, "reads", counts[i].reads);
        json_add_count(part, "writes", counts[i].writes);
        json_add_count(part, "fills", counts[i].fills);
        json_add_count(part, "migrations", counts[i].migrations);
    }
}

/* `totals` is NULL for a row, which does not repeat the model. */
static void add_levels(json_object *object, const struct cache_job *job, const struct level_counts *counts,
                       const struct cache_totals *totals)
{
    json_object *caches = json_add_array(object, "levels"), *tlbs = json_add_array(object, "tlbs");
    for (enum level level = 0; level < LEVELS; level++) {
        const struct level_config *config = &job->config.levels[level];
        bool is_tlb = level >= LEVEL_ITLB;
        if (!config->lines)
            continue;
        json_object *entry = json_append_object(is_tlb ? tlbs : caches);
        json_add_text(entry, "name", level_names[level]);
        add_counts(entry, &counts[level]);
        if (!is_tlb)
            add_line_counts(entry, &counts[level], job->classify);
        if (totals)
            add_model(entry, config, is_tlb);
        if (totals && config->nvm_ways)
            add_parts(entry, config, totals->parts);
    }
}

static json_object *row_at(void *context, size_t index)
{
    const struct cache_answer *answer = context;
    const struct cache_row *row = answer->result->rows[index];
    json_object *object = json_object_new_object();
    json_add_text(object, "name", row->name);
    if (row->module)
        json_add_text(object, "module", row->module);
    if (row->twins)
        json_add_text(object, "same_code_as", row->twins);
    if (answer->job->by == BY_LINE)
        json_add_source(object, row->file, row->line);
    if (answer->job->by == BY_PROCESS)
        json_add_integer(object, "pid", row->pid);
    add_levels(object, answer->job, row->levels, NULL);
    return object;
}

struct json_document cache_json(void *answer)
{
    const struct cache_answer *cache = answer;
    const struct cache_result *result = cache->result;
    json_object *object = json_object_new_object();
    json_add_count(object, "instructions", result->instructions);
    json_add_count(object, "warmup_instructions", result->warmup_instructions);
    json_add_count(object, "other_instructions", result->other_instructions);
    json_add_count(object, "thread_count", result->thread_count);
    json_add_count(object, "cores", cache->job->config.cores);
    json_add_count(object, "memory_reads", result->totals.memory_reads);
    json_add_count(object, "memory_writes", result->totals.memory_writes);
    json_add_count(object, "ignored_prefetches", result->totals.ignored_prefetches);
    json_add_count(object, "non_temporal_writes", result->totals.non_temporal_writes);
    add_levels(object, cache->job, result->levels, &result->totals);
    return (struct json_document){object, {{"by", cache->row_count, .entry = row_at}}, .context = answer};
}
