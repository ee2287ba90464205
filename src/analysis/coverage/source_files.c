#include "analysis/coverage/source_files.h"

#include <string.h>

#include "analysis/coverage/choice.h"
#include "base/map64.h"

struct source_file {
    struct covered_file result;
    struct map64 lines, branches, functions; /* Where in the result's arrays, counted from 1. */
    GStringChunk *names;
};

struct source_files {
    const struct coverage_choice *choice;
    GHashTable *by_path; /* NULL for a file that is left out. */
    GStringChunk *names;
};

static void source_file_free(void *pointer)
{
    struct source_file *file = pointer;
    if (!file)
        return;
    g_array_unref(file->result.lines);
    g_array_unref(file->result.branches);
    g_array_unref(file->result.functions);
    map64_clear(&file->lines);
    map64_clear(&file->branches);
    map64_clear(&file->functions);
    g_free(file);
}

struct source_files *source_files_new(const struct coverage_choice *choice)
{
    struct source_files *files = g_new(struct source_files, 1);
    *files = (struct source_files){choice, g_hash_table_new_full(NULL, NULL, NULL, source_file_free),
                                   g_string_chunk_new(1 << 14)};
    return files;
}

void source_files_free(struct source_files *files)
{
    g_hash_table_unref(files->by_path);
    g_string_chunk_free(files->names);
    g_free(files);
}

static struct source_file *source_file_new(const char *path, GStringChunk *names)
{
    struct source_file *file = g_new0(struct source_file, 1);
    file->result.path = path;
    file->result.lines = g_array_new(false, true, sizeof(struct covered_line));
    file->result.branches = g_array_new(false, true, sizeof(struct covered_branch));
    file->result.functions = g_array_new(false, true, sizeof(struct covered_function));
    file->names = names;
    return file;
}

struct source_file *source_files_get(struct source_files *files, const char *path, int64_t built_unix_s)
{
    struct source_file *file = NULL;
    if (path && !g_hash_table_lookup_extended(files->by_path, path, NULL, (void **)&file)) {
        file = choice_keeps_file(files->choice, path) ? source_file_new(path, files->names) : NULL;
        g_hash_table_insert(files->by_path, (void *)path, file);
    }
    if (file && built_unix_s && (!file->result.built_unix_s || built_unix_s < file->result.built_unix_s))
        file->result.built_unix_s = built_unix_s;
    return file;
}

GList *source_files_paths(const struct source_files *files)
{
    return g_hash_table_get_keys(files->by_path);
}

/* A new item is all zeros. */
static void *item_for(GArray *items, struct map64 *places, uint64_t key)
{
    uint64_t *place = map64_at(places, key);
    if (*place == 0)
        *place = g_array_set_size(items, items->len + 1)->len;
    return items->data + (*place - 1) * g_array_get_element_size(items);
}

void source_file_add_line(struct source_file *file, struct covered_line line)
{
    struct covered_line *sum = item_for(file->result.lines, &file->lines, line.line);
    *sum = (struct covered_line){line.line, sum->count + line.count};
}

void source_file_add_branch(struct source_file *file, uint64_t key, struct covered_branch branch)
{
    struct covered_branch *sum = item_for(file->result.branches, &file->branches, key);
    *sum = (struct covered_branch){branch.line, sum->taken + branch.taken, sum->not_taken + branch.not_taken};
}

void source_file_add_function(struct source_file *file, struct covered_function function,
                              const char *better_name)
{
    uint64_t key = (uint64_t)function.line << 32 | g_quark_from_string(function.name);
    struct covered_function *sum = item_for(file->result.functions, &file->functions, key);
    if (better_name || !sum->name)
        sum->name = g_string_chunk_insert_const(file->names, better_name ? better_name : function.name);
    sum->line = function.line;
    sum->count += function.count;
}

/* For lines and branches, which both start with their line. */
static int compare_lines(const void *left, const void *right)
{
    const uint32_t *a = left;
    const uint32_t *b = right;
    return (*a > *b) - (*a < *b);
}

static int compare_functions(const void *left, const void *right)
{
    const struct covered_function *a = left;
    const struct covered_function *b = right;
    return a->line != b->line ? compare_lines(&a->line, &b->line) : strcmp(a->name, b->name);
}

static void finish_file(struct source_file *file)
{
    struct covered_file *result = &file->result;
    /* A function's heading often has no code of its own. It ran if the function did. */
    for (guint i = 0; i < result->functions->len; i++) {
        const struct covered_function *function =
            &g_array_index(result->functions, struct covered_function, i);
        struct covered_line *heading = item_for(result->lines, &file->lines, function->line);
        *heading = (struct covered_line){function->line, MAX(heading->count, function->count)};
        covered_share_count(&result->totals.functions, function->count);
    }
    result->totals.branches = covered_share_of_branches((const struct covered_branch *)result->branches->data,
                                                        result->branches->len);
    for (guint i = 0; i < result->lines->len; i++)
        covered_share_count(&result->totals.lines,
                            g_array_index(result->lines, struct covered_line, i).count);
    g_array_sort(result->lines, compare_lines);
    g_array_sort(result->branches, compare_lines);
    g_array_sort(result->functions, compare_functions);
}

void source_files_finish(struct source_files *files, GPtrArray *out)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, files->by_path);
    for (struct source_file *file; g_hash_table_iter_next(&each, NULL, (void **)&file);) {
        if (!file)
            continue;
        finish_file(file);
        if (file->result.lines->len > 0)
            g_ptr_array_add(out, &file->result);
    }
}
