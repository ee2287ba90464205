/* baseline_list.c: `furrow baseline list`. Addresses are those of the ELF files, and ends are exclusive. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/input/options.h"
#include "cli/input/reading.h"
#include "cli/print/exit_status.h"
#include "cli/print/json.h"
#include "cli/print/message.h"
#include "cli/print/table.h"
#include "cli/verbs/baseline/baseline.h"
#include "model/words.h"
#include "symbols/locator.h"
#include "text/units.h"

struct range {
    uint64_t start, end;
};

struct allowed_function {
    const struct symbol *symbol;
    uint64_t known_bytes;
};

/* One module's part of the list. */
struct allowed {
    const struct known_module *module;
    bool trusted;
    uint64_t known_bytes;
    GArray *ranges, *functions;
    GArray *lines; /* Of struct map64_entry. */
};

static GArray *merge_instructions(const struct known_module *module)
{
    g_autoptr(GArray) instructions = baseline_sorted(&module->instructions);
    GArray *ranges = g_array_new(false, false, sizeof(struct range));
    for (guint i = 0; i < instructions->len; i++) {
        const struct map64_entry *entry = &g_array_index(instructions, struct map64_entry, i);
        struct range range = {entry->key, entry->key + entry->value};
        struct range *last = ranges->len ? &g_array_index(ranges, struct range, ranges->len - 1) : NULL;
        if (last && range.start <= last->end)
            last->end = MAX(last->end, range.end);
        else
            g_array_append_val(ranges, range);
    }
    return ranges;
}

static gint by_address(gconstpointer first, gconstpointer second)
{
    const struct symbol *a = first, *b = second;
    return (a->address > b->address) - (a->address < b->address);
}

static struct allowed allowed_of(const struct baseline *baseline, struct known_module *module)
{
    struct allowed allowed = {module,
                              baseline_trusts_module(baseline, module->identity.path),
                              0,
                              merge_instructions(module),
                              g_array_new(false, false, sizeof(struct allowed_function)),
                              baseline_sorted(&module->lines)};
    const struct range *ranges = (struct range *)allowed.ranges->data;
    for (guint i = 0; i < allowed.ranges->len; i++)
        allowed.known_bytes += ranges[i].end - ranges[i].start;
    g_array_sort(module->functions, by_address);
    for (guint i = 0, first = 0; i < module->functions->len; i++) {
        struct allowed_function function = {&g_array_index(module->functions, struct symbol, i), 0};
        uint64_t start = function.symbol->address, end = start + function.symbol->size;
        while (first < allowed.ranges->len && ranges[first].end <= start)
            first++;
        for (guint j = first; j < allowed.ranges->len && ranges[j].start < end; j++)
            function.known_bytes += MIN(ranges[j].end, end) - MAX(ranges[j].start, start);
        g_array_append_val(allowed.functions, function);
    }
    return allowed;
}

static void clear_allowed(gpointer pointer)
{
    struct allowed *allowed = pointer;
    g_array_unref(allowed->ranges);
    g_array_unref(allowed->functions);
    g_array_unref(allowed->lines);
}

static void add_module(json_object *object, const struct baseline *baseline, const struct allowed *allowed)
{
    const struct known_module *module = allowed->module;
    g_autofree char *build_id = build_id_text(&module->identity);
    json_add_text(object, "path", module->identity.path);
    json_add_text(object, "build_id", build_id);
    json_add_flag(object, "trusted", allowed->trusted);
    json_add_count(object, "known_bytes", allowed->known_bytes);
    json_add_count(object, "code_bytes", module->code_bytes);
    json_object_object_add(
        object, "share",
        module->code_bytes ? json_object_new_double((double)allowed->known_bytes / (double)module->code_bytes)
                           : NULL);
    json_add_count(object, "functions_found", module->function_count);
    json_add_count(object, "lines_found", module->line_count);
    json_object *ranges = json_add_array(object, "ranges");
    for (guint i = 0; i < allowed->ranges->len; i++) {
        json_object *entry = json_append_object(ranges);
        json_add_address(entry, "start", g_array_index(allowed->ranges, struct range, i).start);
        json_add_address(entry, "end", g_array_index(allowed->ranges, struct range, i).end);
    }
    json_object *functions = json_add_array(object, "functions");
    for (guint i = 0; i < allowed->functions->len; i++) {
        const struct allowed_function *function =
            &g_array_index(allowed->functions, struct allowed_function, i);
        g_autofree char *name = symbol_demangle(function->symbol);
        json_object *entry = json_append_object(functions);
        json_add_text(entry, "name", name);
        json_add_address(entry, "address", function->symbol->address);
        json_add_count(entry, "bytes", function->symbol->size);
        json_add_count(entry, "known_bytes", function->known_bytes);
    }
    json_object *files = json_add_array(object, "files"), *lines = NULL;
    for (guint i = 0; i < allowed->lines->len; i++) {
        const struct map64_entry *line = &g_array_index(allowed->lines, struct map64_entry, i);
        if (i == 0 || line[-1].key >> 32 != line->key >> 32) {
            json_object *file = json_append_object(files);
            json_add_text(file, "path", baseline->files->pdata[line->key >> 32]);
            lines = json_add_array(file, "lines");
        }
        json_object_array_add(lines, json_object_new_uint64((uint32_t)line->key));
    }
}

static bool allows_generated(const struct baseline *baseline)
{
    return ((struct known_module *)baseline->modules->pdata[GENERATED_MODULE])->instructions.count;
}

static void print_json(struct output *output, const struct baseline *baseline, const GArray *all)
{
    json_object *root = json_object_new_object();
    json_add_count(root, "format_version", BASELINE_VERSION);
    json_add_count(root, "run_count", baseline->lessons->len);
    json_add_count(root, "incomplete_run_count", baseline_count_incomplete(baseline));
    json_add_flag(root, "complete", baseline_count_incomplete(baseline) == 0);
    json_add_count(root, "edge_count", baseline->edges.count);
    json_add_count(root, "path_count", baseline->paths.paths->len);
    json_add_flag(root, "generated_code", allows_generated(baseline));
    json_object *trusted = json_add_array(root, "trusted_names"), *modules = json_add_array(root, "modules");
    for (guint i = 0; i < baseline->trusted->len; i++)
        json_object_array_add(trusted, json_text(baseline->trusted->pdata[i]));
    for (guint i = 0; i < all->len; i++)
        add_module(json_append_object(modules), baseline, &g_array_index(all, struct allowed, i));
    json_print(output, root);
}

static void print_module(struct output *output, const struct baseline *baseline,
                         const struct allowed *allowed)
{
    g_autofree char *build_id = build_id_text(&allowed->module->identity);
    output_printf(output, "\n");
    output_line(output, "module    %s %s", *build_id ? build_id : "-", allowed->module->identity.path);
    for (guint i = 0; i < allowed->ranges->len; i++) {
        const struct range *range = &g_array_index(allowed->ranges, struct range, i);
        output_printf(output, "range     0x%" PRIx64 "-0x%" PRIx64 "\n", range->start, range->end);
    }
    for (guint i = 0; i < allowed->functions->len; i++) {
        const struct allowed_function *function =
            &g_array_index(allowed->functions, struct allowed_function, i);
        g_autofree char *name = symbol_demangle(function->symbol);
        output_line(output, "function  0x%" PRIx64 " %" PRIu64 "/%" PRIu64 " %s", function->symbol->address,
                    function->known_bytes, function->symbol->size, name);
    }
    const struct map64_entry *lines = (struct map64_entry *)allowed->lines->data;
    for (guint first = 0, last = 0; first < allowed->lines->len; first = ++last) {
        while (last + 1 < allowed->lines->len && lines[last + 1].key == lines[last].key + 1)
            last++;
        output_line(output, last > first ? "lines     %s:%u-%u" : "lines     %s:%u",
                    (const char *)baseline->files->pdata[lines[first].key >> 32], (uint32_t)lines[first].key,
                    (uint32_t)lines[last].key);
    }
}

static void print_text(struct output *output, const struct baseline *baseline, const GArray *all)
{
    output_line(output, "%s edges and %s paths from %u run%s.%s", units_exact(baseline->edges.count).text,
                units_exact(baseline->paths.paths->len).text, baseline->lessons->len,
                units_plural(baseline->lessons->len),
                allows_generated(baseline) ? " Any generated code is allowed." : "");
    if (baseline_count_incomplete(baseline))
        output_line(output, "Incomplete runs among them: %u.", baseline_count_incomplete(baseline));
    static const char *const plain[] = {">known bytes", ">share",  ">functions", ">share",
                                        ">lines",       "trusted", "module",     NULL};
    static const char *const with_lines[] = {">known bytes", ">share",  ">functions", ">share", ">lines",
                                             ">share",       "trusted", "module",     NULL};
    bool counts_lines = baseline_counts_lines(baseline);
    struct table *table = table_new(counts_lines ? with_lines : plain);
    for (guint i = 0; i < all->len; i++) {
        const struct allowed *allowed = &g_array_index(all, struct allowed, i);
        table_count(table, allowed->known_bytes);
        table_share(table, allowed->known_bytes, allowed->module->code_bytes);
        table_count(table, allowed->functions->len);
        table_share(table, allowed->functions->len, allowed->module->function_count);
        table_count(table, allowed->lines->len);
        if (counts_lines)
            table_share(table, allowed->lines->len, allowed->module->line_count);
        table_cell(table, "%s", allowed->trusted ? "yes" : "no");
        table_cell(table, "%s", allowed->module->identity.path);
    }
    output_printf(output, "\n");
    table_print(table, output);
    for (guint i = 0; i < all->len && !output->error; i++)
        print_module(output, baseline, &g_array_index(all, struct allowed, i));
}

static bool list(const struct baseline *baseline, struct output *output, bool json)
{
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct allowed));
    g_array_set_clear_func(all, clear_allowed);
    for (guint i = GENERATED_MODULE + 1; i < baseline->modules->len; i++) {
        struct allowed allowed = allowed_of(baseline, baseline->modules->pdata[i]);
        g_array_append_val(all, allowed);
    }
    (json ? print_json : print_text)(output, baseline, all);
    return output_close(output);
}

int baseline_list(int argc, char **argv)
{
    g_auto(result_options) wanted = {0};
    const GOptionEntry entries[] = {READING_RESULT_OPTIONS(&wanted), G_OPTION_ENTRY_NULL};
    const struct verb_syntax syntax = {
        .usage = "[OPTIONS] BASELINE",
        .about = "Prints the address ranges, functions and source lines on known paths, and their share of\n"
                 "each module.",
        .example = "furrow baseline list app.baseline",
        .groups = {{"Options", entries}},
    };
    g_auto(GStrv) operands = options_parse(&syntax, argc, argv);
    if (operands[0] && operands[1]) {
        message_error("baseline list takes one baseline, but '%s' follows it", operands[1]);
        return EXIT_ERROR;
    }
    struct baseline *baseline = baseline_open(argv[0], operands[0]);
    struct output *output = baseline ? output_open(wanted.path) : NULL;
    bool listed = output && list(baseline, output, wanted.json);
    baseline_free(baseline);
    return listed ? EXIT_SUCCESS : EXIT_ERROR;
}
