#include "symbols/sources.h"

#include "base/map64.h"
#include "symbols/dwarf_units.h"

struct module_sources {
    struct module_file *file; /* NULL until needed. */
    struct dwarf_units *units;
};

struct sources {
    struct trace *trace;
    GArray *modules;
};

static void clear_module(void *pointer)
{
    struct module_sources *module = pointer;
    dwarf_units_free(module->units);
    module_file_close(module->file);
}

struct sources *sources_new(struct trace *trace)
{
    struct sources *sources = g_new(struct sources, 1);
    *sources = (struct sources){trace, g_array_new(false, true, sizeof(struct module_sources))};
    g_array_set_clear_func(sources->modules, clear_module);
    return sources;
}

void sources_free(struct sources *sources)
{
    if (!sources)
        return;
    g_array_unref(sources->modules);
    g_free(sources);
}

static const struct module_sources *module_of(struct sources *sources, uint32_t id)
{
    if (id >= sources->modules->len)
        g_array_set_size(sources->modules, id + 1);
    struct module_sources *module = &g_array_index(sources->modules, struct module_sources, id);
    if (!module->file) {
        module->file = module_file_open(&trace_info(sources->trace)->modules[id],
                                        module_file_is_current(sources->trace, id));
        module->units = dwarf_units_new(module->file);
    }
    return module;
}

/* NULL if no unit holds the address. */
static struct dwarf_units *find_unit(struct sources *sources, struct code_address address, size_t *unit)
{
    struct dwarf_units *units =
        address.module == NO_MODULE ? NULL : module_of(sources, address.module)->units;
    return units && dwarf_units_find(units, address.address, unit) ? units : NULL;
}

struct source_line sources_line(struct sources *sources, struct code_address address)
{
    size_t unit = 0;
    struct dwarf_units *units = find_unit(sources, address, &unit);
    const struct line_span *found =
        units ? spans_find(dwarf_units_lines(units, unit), address.address) : NULL;
    return found ? found->place : (struct source_line){0};
}

size_t sources_scopes(struct sources *sources, struct code_address address, struct source_scope *scopes,
                      size_t capacity)
{
    size_t unit = 0;
    struct dwarf_units *units = find_unit(sources, address, &unit);
    if (!units)
        return 0;
    const struct scope_span *found = spans_find(dwarf_units_scopes(units, unit), address.address);
    struct source_line place = sources_line(sources, address);
    size_t count = 0;
    if (!found && place.file && capacity > 0) /* Assembly has lines, but may have no functions. */
        scopes[count++] = (struct source_scope){NULL, place};
    for (const struct scope *scope = found ? found->scope : NULL; scope && count < capacity;
         scope = scope->caller) {
        scopes[count++] = (struct source_scope){scope->name, place};
        place = scope->called;
    }
    return count;
}

void scope_ranges_read(struct dwarf_units *units, GArray *ranges)
{
    for (size_t unit = 0; unit < dwarf_units_count(units); unit++) {
        const GArray *spans = dwarf_units_scopes(units, unit);
        for (guint i = 0; i < spans->len; i++) {
            const struct scope_span *item = &g_array_index(spans, struct scope_span, i);
            struct scope_range range = {item->span, item->scope->entry, item->scope->name,
                                        item->scope->caller};
            g_array_append_val(ranges, range);
        }
    }
}

void sources_list_scopes(struct sources *sources, uint32_t module, GArray *ranges)
{
    scope_ranges_read(module_of(sources, module)->units, ranges);
}

uint64_t sources_line_count(struct sources *sources, uint32_t module)
{
    struct dwarf_units *units = module_of(sources, module)->units;
    struct map64 files = {0}, lines = {0};
    for (size_t unit = 0; unit < dwarf_units_count(units); unit++) {
        const GArray *spans = dwarf_units_lines(units, unit);
        for (guint i = 0; i < spans->len; i++) {
            const struct line_span *item = &g_array_index(spans, struct line_span, i);
            if (item->span.start >= item->span.end)
                continue;
            uint64_t *file = map64_at(&files, (uintptr_t)item->place.file);
            *file = *file ? *file : files.count;
            *map64_at(&lines, *file << 32 | item->place.line) = 1;
        }
    }
    uint64_t count = lines.count;
    map64_clear(&files);
    map64_clear(&lines);
    return count;
}

const struct module_file *sources_file(struct sources *sources, uint32_t module)
{
    return module_of(sources, module)->file;
}

bool sources_have_lines(struct sources *sources, uint32_t module, GError **error)
{
    if (module == NO_MODULE)
        return error_set(error, ERROR_NO_DETAIL, "it is generated code");
    const struct module_sources *found = module_of(sources, module);
    const GError *cause = found->file->dwarf_error;
    if (cause)
        return error_set(error, (enum error_code)cause->code, "%s", cause->message);
    return dwarf_units_count(found->units) ||
           error_set(error, ERROR_NO_DETAIL, "its debug information covers no code");
}
