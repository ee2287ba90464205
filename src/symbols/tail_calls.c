/* tail_calls.c: nothing is disassembled. Bytes count as a call or a jump if they look like one, and lead to
 * the very start of a function. */
#include "symbols/tail_calls.h"

#include "symbols/module_file.h"

enum { MAX_FUNCTIONS = 16, MAX_FUNCTION_BYTES = 1 << 16 };

static const struct symbol *function_at(const struct tail_search *search, struct code_address at,
                                        int64_t distance)
{
    at.address += (uint64_t)distance;
    struct place place = locator_address(search->locator, at);
    return place.symbol && place.symbol->is_function && place.offset == 0 ? place.symbol : NULL;
}

/* `budget` is how many more functions may be looked into. */
static bool leads_to_goal(const struct tail_search *search, uint32_t module, const struct symbol *function,
                          int *budget)
{
    if (search->is_goal(function, search->context))
        return true;
    if (g_str_has_suffix(function->name, "@plt") || --*budget < 0)
        return false;
    size_t size_bytes = 0;
    const struct module_file *file = sources_file(search->sources, module);
    const uint8_t *code = module_file_code(file, function->address, &size_bytes);
    size_bytes = MIN(size_bytes, MIN(function->size, MAX_FUNCTION_BYTES));
    bool found = false;
    for (size_t i = 0; i < size_bytes; i++) {
        struct code_address at = {module, function->address + i};
        int64_t distance = 0;
        if (!file->arch->is_direct_jump(code + i, size_bytes - i, &distance))
            continue;
        const struct symbol *next = function_at(search, at, distance);
        if (next && next != function && leads_to_goal(search, module, next, budget)) {
            g_array_append_val(search->jumps, at);
            found = true;
        }
    }
    return found;
}

const struct symbol *tail_calls_find(const struct tail_search *search, struct code_address call)
{
    if (call.module == NO_MODULE)
        return NULL;
    const struct module_file *file = sources_file(search->sources, call.module);
    if (!file->arch)
        return NULL;
    call.address -= file->arch->direct_call_bytes - 1;
    size_t size_bytes = 0;
    const uint8_t *code = module_file_code(file, call.address, &size_bytes);
    int64_t distance = 0;
    if (!code || !file->arch->is_direct_call(code, size_bytes, &distance))
        return NULL;
    const struct symbol *callee = function_at(search, call, distance);
    int budget = MAX_FUNCTIONS;
    if (callee)
        leads_to_goal(search, call.module, callee, &budget);
    return callee;
}
