/* coverage_summary.c: the tables of `furrow coverage`, and its JSON. */
#include <inttypes.h>
#include <string.h>

#include "cli/print/message.h"
#include "cli/print/table.h"
#include "cli/verbs/coverage/coverage.h"
#include "symbols/locator.h"
#include "text/units.h"

char *coverage_function_name(const struct covered_function *function)
{
    return function->name ? symbol_demangle(&(struct symbol){.name = function->name})
                          : g_strdup_printf("0x%" PRIx64, function->address);
}

/* Relative to the working folder, if it lies below that. */
static const char *short_path(const char *path)
{
    g_autofree char *folder = g_get_current_dir();
    return g_str_has_prefix(path, folder) && path[strlen(folder)] == '/' ? path + strlen(folder) + 1 : path;
}

static void add_share(struct table *table, struct covered_share share)
{
    table_cell(table, "%s/%s", units_exact(share.hit).text, units_exact(share.found).text);
    table_share(table, share.hit, share.found);
}

static void add_file_row(struct table *table, const struct coverage_totals *totals, const char *name)
{
    add_share(table, totals->lines);
    add_share(table, totals->branches);
    add_share(table, totals->functions);
    table_cell(table, "%s", name);
}

void coverage_print_summary(struct output *output, const struct coverage_report *report)
{
    if (report->files->len > 0) {
        struct table *files =
            table_new((const char *[]){">lines", ">%", ">branches", ">%", ">functions", ">%", "file", NULL});
        for (guint i = 0; i < report->files->len; i++) {
            const struct covered_file *file = report->files->pdata[i];
            add_file_row(files, &file->totals, short_path(file->path));
        }
        add_file_row(files, &report->totals, "total");
        table_print(files, output);
    }
    struct table *modules = NULL;
    for (guint i = 0; i < report->modules->len; i++) {
        const struct covered_module *module = report->modules->pdata[i];
        if (!module->problem)
            continue;
        if (!modules)
            modules = table_new((const char *[]){">functions", ">%", ">blocks", ">%", "module", NULL});
        add_share(modules, module->totals.functions);
        add_share(modules, module->totals.blocks);
        table_cell(modules, "%s", short_path(module->path));
    }
    if (modules && report->files->len > 0)
        output_printf(output, "\n");
    if (modules)
        table_print(modules, output);
}

static void print_never_run(struct output *output, const char *whole_path, const GArray *functions)
{
    const char *path = short_path(whole_path);
    for (guint i = 0; i < functions->len; i++) {
        const struct covered_function *function = &g_array_index(functions, struct covered_function, i);
        if (function->count > 0)
            continue;
        g_autofree char *name = coverage_function_name(function);
        if (function->line)
            output_line(output, "%s:%u: %s", path, function->line, name);
        else
            output_line(output, "%s+0x%" PRIx64 ": %s", path, function->address,
                        function->name ? name : "(no name)");
    }
}

void coverage_print_never_run(struct output *output, const struct coverage_report *report)
{
    struct covered_share all = report->totals.functions;
    for (guint i = 0; i < report->files->len; i++) {
        const struct covered_file *file = report->files->pdata[i];
        print_never_run(output, file->path, file->functions);
    }
    for (guint i = 0; i < report->modules->len; i++) {
        const struct covered_module *module = report->modules->pdata[i];
        print_never_run(output, module->path, module->functions);
        covered_share_add(&all, module->totals.functions);
    }
    output_flush(output);
    message_note("%s of %s function%s never ran", units_exact(all.found - all.hit).text,
                 units_exact(all.found).text, units_plural(all.found));
}

static void add_json_share(json_object *object, const char *noun, struct covered_share share)
{
    g_autofree char *found = g_strconcat(noun, "_found", NULL);
    g_autofree char *hit = g_strconcat(noun, "_hit", NULL);
    json_add_count(object, found, share.found);
    json_add_count(object, hit, share.hit);
}

static void add_json_totals(json_object *object, const struct coverage_totals *totals)
{
    add_json_share(object, "lines", totals->lines);
    add_json_share(object, "branches", totals->branches);
    add_json_share(object, "functions", totals->functions);
}

static void add_json_functions(json_object *parent, const GArray *functions)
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
        add_json_share(object, "blocks", function->blocks);
    }
}

static void add_json_file(json_object *object, const struct covered_file *file)
{
    json_add_text(object, "path", file->path);
    add_json_totals(object, &file->totals);
    json_object *missed = json_add_array(object, "missed_lines");
    for (guint i = 0; i < file->lines->len; i++) {
        const struct covered_line *line = &g_array_index(file->lines, struct covered_line, i);
        if (line->count == 0)
            json_object_array_add(missed, json_object_new_int64(line->line));
    }
    add_json_functions(object, file->functions);
}

static void add_json_module(json_object *object, const struct covered_module *module)
{
    json_add_text(object, "path", module->path);
    json_add_flag(object, "has_lines", !module->problem);
    if (!module->problem)
        return;
    json_add_text(object, "reason", module->problem);
    add_json_share(object, "functions", module->totals.functions);
    add_json_share(object, "blocks", module->totals.blocks);
    add_json_functions(object, module->functions);
}

void coverage_add_json(json_object *object, const struct coverage_report *report)
{
    add_json_totals(object, &report->totals);
    json_object *files = json_add_array(object, "files");
    for (guint i = 0; i < report->files->len; i++)
        add_json_file(json_append_object(files), report->files->pdata[i]);
    json_object *modules = json_add_array(object, "modules");
    for (guint i = 0; i < report->modules->len; i++)
        add_json_module(json_append_object(modules), report->modules->pdata[i]);
}
