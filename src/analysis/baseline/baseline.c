#include "analysis/baseline/baseline.h"

#include <stdio.h>

const char *const novelty_names[NOVELTIES + 1] = {"code", "edge", "path", NULL};

static void free_module(gpointer pointer)
{
    struct known_module *module = pointer;
    map64_clear(&module->instructions);
    map64_clear(&module->lines);
    map64_clear(&module->function_index);
    map64_clear(&module->point_index);
    g_array_unref(module->functions);
    g_free(module);
}

struct baseline *baseline_new(void)
{
    struct baseline *baseline = g_new(struct baseline, 1);
    *baseline = (struct baseline){
        .trusted = g_ptr_array_new(),
        .met_names = g_hash_table_new(g_str_hash, g_str_equal),
        .summaries = g_array_new(false, false, sizeof(struct run_summary)),
        .modules = g_ptr_array_new_with_free_func(free_module),
        .files = g_ptr_array_new(),
        .points = g_array_set_size(g_array_new(false, true, sizeof(struct code_address)), FIRST_REAL_POINT),
        .strings = g_string_chunk_new(BUFSIZ),
        .file_index = g_hash_table_new(g_str_hash, g_str_equal),
    };
    path_set_init(&baseline->paths);
    baseline_append_module(baseline, &(struct module){.path = "(generated)"});
    return baseline;
}

void baseline_free(struct baseline *baseline)
{
    if (!baseline)
        return;
    g_ptr_array_unref(baseline->trusted);
    g_hash_table_unref(baseline->met_names);
    g_array_unref(baseline->summaries);
    g_ptr_array_unref(baseline->modules);
    g_ptr_array_unref(baseline->files);
    g_array_unref(baseline->points);
    map64_clear(&baseline->edges);
    path_set_clear(&baseline->paths);
    g_hash_table_unref(baseline->file_index);
    g_string_chunk_free(baseline->strings);
    g_free(baseline);
}

void baseline_trust(struct baseline *baseline, const char *name)
{
    g_ptr_array_add(baseline->trusted, g_string_chunk_insert(baseline->strings, name));
}

void baseline_trust_runtime(struct baseline *baseline)
{
    /* The functions are glibc's string routines, which a static program has within itself. */
    static const char *const names[] = {
        "ld-linux*.so*", "ld-2.*.so",  "ld-musl*.so*", "libc.so*",  "libc-2.*.so", "[vdso]",
        "__*_sse*",      "__*_ssse3*", "__*_avx*",     "__*_evex*", "__*_erms",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        baseline_trust(baseline, names[i]);
    baseline->symbol_name_count = baseline->trusted->len;
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool baseline_name_fits_module(const char *name, const char *path)
{
    return g_pattern_match_simple(name, base_name(path)) || g_pattern_match_simple(name, path);
}

bool baseline_trusts_module(const struct baseline *baseline, const char *path)
{
    for (guint i = 0; i < baseline->trusted->len; i++) {
        if (baseline_name_fits_module(baseline->trusted->pdata[i], path))
            return true;
    }
    return false;
}

static bool same_module(const struct module *a, const struct module *b)
{
    if (a->build_id_bytes || b->build_id_bytes)
        return a->build_id_bytes == b->build_id_bytes &&
               memcmp(a->build_id, b->build_id, a->build_id_bytes) == 0;
    if (a->has_digest && b->has_digest)
        return memcmp(a->digest, b->digest, sizeof a->digest) == 0;
    return a->start == b->start && a->end == b->end && g_str_equal(base_name(a->path), base_name(b->path));
}

uint32_t baseline_append_module(struct baseline *baseline, const struct module *identity)
{
    struct known_module *module = g_new(struct known_module, 1);
    *module = (struct known_module){*identity, .functions = g_array_new(false, false, sizeof(struct symbol))};
    module->identity.path = g_string_chunk_insert(baseline->strings, identity->path);
    g_ptr_array_add(baseline->modules, module);
    return baseline->modules->len - 1;
}

uint32_t baseline_module(struct baseline *baseline, const struct module *identity)
{
    for (guint i = GENERATED_MODULE + 1; i < baseline->modules->len; i++) {
        if (same_module(&((struct known_module *)baseline->modules->pdata[i])->identity, identity))
            return i;
    }
    return baseline_append_module(baseline, identity);
}

uint32_t baseline_point(struct baseline *baseline, struct code_address at)
{
    struct known_module *module = baseline->modules->pdata[at.module];
    uint64_t *index = map64_at(&module->point_index, at.address);
    if (!*index) {
        *index = baseline->points->len;
        g_array_append_val(baseline->points, at);
    }
    return (uint32_t)*index;
}

uint32_t baseline_file(struct baseline *baseline, const char *path)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(baseline->file_index, path));
    if (!number) {
        char *copy = g_string_chunk_insert(baseline->strings, path);
        g_ptr_array_add(baseline->files, copy);
        number = baseline->files->len;
        g_hash_table_insert(baseline->file_index, copy, GUINT_TO_POINTER(number));
    }
    return number - 1;
}

void baseline_add_function(struct baseline *baseline, struct known_module *module, struct symbol symbol)
{
    if ((*map64_at(&module->function_index, symbol.address))++)
        return;
    symbol.name = g_string_chunk_insert(baseline->strings, symbol.name);
    g_array_append_val(module->functions, symbol);
}

void baseline_add_summary(struct baseline *baseline, struct run_summary summary)
{
    summary.name = g_string_chunk_insert(baseline->strings, summary.name);
    g_array_append_val(baseline->summaries, summary);
}

static size_t common_prefix(const struct path *path, const uint32_t *items, size_t length)
{
    size_t common = 0;
    while (common < length && common < path->length && path->items[common] == items[common])
        common++;
    return common;
}

int baseline_compare_paths(const struct path *path, const uint32_t *items, size_t length)
{
    size_t common = common_prefix(path, items, length);
    if (common == length || common == path->length)
        return (path->length > length) - (path->length < length);
    return path->items[common] < items[common] ? -1 : 1;
}

/* In sorted order, the path with the longest common prefix is a neighbour. */
size_t baseline_known_prefix(const struct baseline *baseline, const uint32_t *items, size_t length)
{
    struct path **paths = (struct path **)baseline->paths.paths->pdata;
    size_t low = 0;
    for (size_t high = baseline->sorted_paths; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (baseline_compare_paths(paths[middle], items, length) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    size_t below = low > 0 ? common_prefix(paths[low - 1], items, length) : 0;
    size_t above = low < baseline->sorted_paths ? common_prefix(paths[low], items, length) : 0;
    return MAX(below, above);
}

static gint by_key(gconstpointer first, gconstpointer second)
{
    const struct map64_entry *a = first, *b = second;
    return (a->key > b->key) - (a->key < b->key);
}

GArray *baseline_sorted(const struct map64 *map)
{
    GArray *entries = g_array_sized_new(false, false, sizeof(struct map64_entry), (guint)map->count);
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->entries[i].value)
            g_array_append_val(entries, map->entries[i]);
    }
    g_array_sort(entries, by_key);
    return entries;
}

unsigned baseline_count_incomplete(const struct baseline *baseline)
{
    unsigned count = 0;
    for (guint i = 0; i < baseline->summaries->len; i++)
        count += g_array_index(baseline->summaries, struct run_summary, i).is_incomplete;
    return count;
}

bool baseline_counts_lines(const struct baseline *baseline)
{
    for (guint i = 0; i < baseline->modules->len; i++) {
        if (((struct known_module *)baseline->modules->pdata[i])->line_count)
            return true;
    }
    return false;
}
