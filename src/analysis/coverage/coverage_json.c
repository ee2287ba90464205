/* coverage_json.c: the answer of the coverage analysis as JSON. */
#include "analysis/coverage/coverage_analysis.h"

static void add_share(json_object *object, const char *noun, struct covered_share share)
{
    g_autofree char *found = g_strconcat(noun, "_found", NULL);
    g_autofree char *hit = g_strconcat(noun, "_hit", NULL);
    json_add_count(object, found, share.found);
    json_add_count(object, hit, share.hit);
}

static void add_totals(json_object *object, const struct coverage_totals *totals)
{
    add_share(object, "lines", totals->lines);
    add_share(object, "branches", totals->branches);
    add_share(object, "functions", totals->functions);
}

static void add_functions(json_object *parent, const GArray *functions)
{
    json_object *array = json_add_array(parent, "functions");
    for (guint i = 0; i < functions->len; i++) {
        const struct covered_function *function = &g_array_index(functions, struct covered_function, i);
        json_object *object = json_append_object(array);
        g_autofree char *name = coverage_function_name(function);
        json_add_text(object, "name", name);
        json_add_count(object, "count", function->count);
        if (function->line) {
            json_add_count(object, "line", function->line);
            continue;
        }
        json_add_address(object, "address", function->address);
        add_share(object, "blocks", function->blocks);
    }
}

static void add_file(json_object *object, const struct covered_file *file)
{
    json_add_text(object, "path", file->path);
    add_totals(object, &file->totals);
    json_object *missed = json_add_array(object, "missed_lines");
    for (guint i = 0; i < file->lines->len; i++) {
        const struct covered_line *line = &g_array_index(file->lines, struct covered_line, i);
        if (line->count == 0)
            json_object_array_add(missed, json_object_new_int64(line->line));
    }
    add_functions(object, file->functions);
    json_object *lines = json_add_array(object, "unknown_lines");
    for (guint i = 0; i < file->unknown_lines->len; i++)
        json_object_array_add(
            lines, json_object_new_int64(g_array_index(file->unknown_lines, struct covered_line, i).line));
    json_object *functions = json_add_array(object, "unknown_functions");
    for (guint i = 0; i < file->unknown_functions->len; i++) {
        const struct covered_function *function =
            &g_array_index(file->unknown_functions, struct covered_function, i);
        json_object *entry = json_append_object(functions);
        g_autofree char *name = coverage_function_name(function);
        json_add_text(entry, "name", name);
        json_add_count(entry, "line", function->line);
    }
}

static void add_module(json_object *object, const struct covered_module *module)
{
    json_add_text(object, "path", module->path);
    json_add_flag(object, "has_lines", !module->problem);
    if (!module->problem)
        return;
    json_add_text(object, "reason", module->problem);
    add_share(object, "functions", module->totals.functions);
    add_share(object, "blocks", module->totals.blocks);
    add_functions(object, module->functions);
}

struct json_document coverage_json(void *answer)
{
    const struct coverage_report *report = ((struct coverage_answer *)answer)->report;
    json_object *object = json_object_new_object();
    add_totals(object, &report->totals);
    json_object *files = json_add_array(object, "files");
    for (guint i = 0; i < report->files->len; i++)
        add_file(json_append_object(files), report->files->pdata[i]);
    json_object *modules = json_add_array(object, "modules");
    for (guint i = 0; i < report->modules->len; i++)
        add_module(json_append_object(modules), report->modules->pdata[i]);
    return (struct json_document){.head = object};
}
