/* locator.c: an address is first traced to a module, by its block or by the mappings, and then to a symbol.
 */
#include "symbols/locator.h"

#include "symbols/elf/source_names.h"
#include "symbols/load_ranges.h"

struct locator {
    struct trace *trace;
    struct load_ranges *ranges;
};

struct locator *locator_new(struct trace *trace)
{
    struct locator *locator = g_new0(struct locator, 1);
    locator->trace = trace;
    locator->ranges = load_ranges_new(trace);
    return locator;
}

void locator_free(struct locator *locator)
{
    if (!locator)
        return;
    load_ranges_free(locator->ranges);
    g_free(locator);
}

/* Of the symbols that start nearest below `address`, the first that covers it: that is the best alias. */
const struct symbol *symbol_covering(const struct symbol *symbols, size_t count, uint64_t address)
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

static struct place place_of(const struct locator *locator, const struct load_range *range, uint64_t address)
{
    return range ? place_in(locator->trace, range->module, address - range->bias) : (struct place){0};
}

struct place locator_data(struct locator *locator, uint32_t image, uint64_t time_ns, uint64_t address)
{
    return place_of(locator, load_ranges_at(locator->ranges, image, time_ns, address), address);
}

struct place locator_data_from(struct locator *locator, uint32_t image, uint64_t time_ns, uint64_t address)
{
    return place_of(locator, load_ranges_from(locator->ranges, image, time_ns, address), address);
}

char *symbol_demangle(const struct symbol *symbol)
{
    return name_demangle(symbol->name);
}

bool name_borrows_stack(const char *name)
{
    static const char *const names[] = {"runtime.systemstack", "runtime.systemstack.abi0",
                                        "runtime.asmcgocall", "runtime.asmcgocall.abi0", NULL};
    return g_str_has_prefix(name, "runtime.") && g_strv_contains(names, name);
}
