/* locator.c: an address is first traced to a module, by its block or by the mappings, and then to a symbol.
 */
#include "symbols/locator.h"

#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

/* Where and when an image had a module loaded. */
struct residence {
    uint64_t start, size_bytes;
    uint64_t from_ns, until_ns;
    uint64_t bias;
    uint32_t module;
};

struct locator {
    struct trace *trace;
    GPtrArray *residences; /* For each image a GArray, in the order of loading. */
    size_t mappings_seen;
};

static void add_mapping(struct locator *locator, const struct mapping *mapping)
{
    GArray *residences = locator->residences->pdata[mapping->image];
    uint64_t time_ns = trace_time_ns(locator->trace, mapping->ticks);
    if (mapping->loaded) {
        const struct module *module = &trace_info(locator->trace)->modules[mapping->module];
        struct residence residence = {
            .start = module->start + mapping->bias,
            .size_bytes = module->end - module->start,
            .from_ns = time_ns,
            .until_ns = UINT64_MAX,
            .bias = mapping->bias,
            .module = mapping->module,
        };
        g_array_append_val(residences, residence);
        return;
    }
    for (guint i = residences->len; i-- > 0;) {
        struct residence *residence = &g_array_index(residences, struct residence, i);
        if (residence->module == mapping->module && residence->bias == mapping->bias) {
            residence->until_ns = MIN(residence->until_ns, time_ns);
            return;
        }
    }
}

/* A live trace gains images and mappings between calls. */
static void catch_up(struct locator *locator)
{
    const struct trace_info *info = trace_info(locator->trace);
    while (locator->residences->len < info->image_count)
        g_ptr_array_add(locator->residences, g_array_new(false, false, sizeof(struct residence)));
    while (locator->mappings_seen < info->mapping_count)
        add_mapping(locator, &info->mappings[locator->mappings_seen++]);
}

struct locator *locator_new(struct trace *trace)
{
    struct locator *locator = g_new0(struct locator, 1);
    locator->trace = trace;
    locator->residences = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    return locator;
}

void locator_free(struct locator *locator)
{
    if (!locator)
        return;
    g_ptr_array_unref(locator->residences);
    g_free(locator);
}

/* Of the symbols that start nearest below `address`, the first that covers it: that is the best alias. */
static const struct symbol *symbol_covering(const struct symbol *symbols, size_t count, uint64_t address)
{
    size_t after = 0;
    for (size_t high = count; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (symbols[middle].address <= address)
            after = middle + 1;
        else
            high = middle;
    }
    const struct symbol *found = NULL;
    for (size_t i = after; i > 0 && symbols[i - 1].address == symbols[after - 1].address; i--) {
        if (address - symbols[i - 1].address < symbols[i - 1].size)
            found = &symbols[i - 1];
    }
    return found;
}

static struct place place_in(struct trace *trace, uint32_t module, uint64_t file_address)
{
    size_t count = 0;
    const struct symbol *symbols = trace_symbols(trace, module, &count);
    const struct symbol *symbol = symbol_covering(symbols, count, file_address);
    return (struct place){&trace_info(trace)->modules[module], symbol,
                          symbol ? file_address - symbol->address : file_address};
}

struct place locator_address(struct locator *locator, struct code_address address)
{
    if (address.module == NO_MODULE)
        return (struct place){.offset = address.address};
    return place_in(locator->trace, address.module, address.address);
}

struct place locator_code(struct locator *locator, const struct block *block, uint64_t pc)
{
    return locator_address(locator, block_code_address(block, pc));
}

struct place locator_data(struct locator *locator, uint32_t image, uint64_t time_ns, uint64_t address)
{
    catch_up(locator);
    const GArray *residences = locator->residences->pdata[image];
    for (guint i = residences->len; i-- > 0;) {
        const struct residence *residence = &g_array_index(residences, struct residence, i);
        if (address - residence->start < residence->size_bytes && time_ns >= residence->from_ns &&
            time_ns <= residence->until_ns)
            return place_in(locator->trace, residence->module, address - residence->bias);
    }
    return (struct place){0};
}

struct place locator_data_from(struct locator *locator, uint32_t image, uint64_t time_ns, uint64_t address)
{
    catch_up(locator);
    const GArray *residences = locator->residences->pdata[image];
    for (guint i = 0; i < residences->len; i++) {
        const struct residence *residence = &g_array_index(residences, struct residence, i);
        if (address - residence->start < residence->size_bytes && time_ns <= residence->until_ns)
            return place_in(locator->trace, residence->module, address - residence->bias);
    }
    return (struct place){0};
}

char *symbol_demangle(const struct symbol *symbol)
{
    const char *suffix = strchrnul(symbol->name, '@');
    g_autofree char *mangled = g_strndup(symbol->name, (size_t)(suffix - symbol->name));
    char *demangled = cplus_demangle(mangled, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI);
    char *name = g_strconcat(demangled ? demangled : mangled, suffix, NULL);
    free(demangled);
    return name;
}
