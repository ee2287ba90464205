/* tail_calls.c: nothing is disassembled. Bytes count as a call or a jump if they look like one, and lead to
 * the very start of a function. */
#include "symbols/tail_calls.h"

#include <string.h>

#include "symbols/module_file.h"

enum { CALL = 0xe8, JUMP = 0xe9, SHORT_JUMP = 0xeb, NEAR_BYTES = 5, SHORT_BYTES = 2 };
enum { MAX_FUNCTIONS = 16, MAX_FUNCTION_BYTES = 1 << 16 };

static const struct symbol *target_of(const struct tail_search *search, struct code_address at,
                                      const uint8_t *code, size_t size_bytes)
{
    int32_t distance = 0;
    if (code[0] == SHORT_JUMP && size_bytes >= SHORT_BYTES) {
        at.address += (uint64_t)(SHORT_BYTES + (int8_t)code[1]);
    } else if (size_bytes >= NEAR_BYTES) {
        memcpy(&distance, code + 1, sizeof distance);
        at.address += (uint64_t)(NEAR_BYTES + (int64_t)GINT32_FROM_LE(distance));
    } else {
        return NULL;
    }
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
    const uint8_t *code =
        module_file_code(sources_file(search->sources, module), function->address, &size_bytes);
    size_bytes = MIN(size_bytes, MIN(function->size, MAX_FUNCTION_BYTES));
    bool found = false;
    for (size_t i = 0; i < size_bytes; i++) {
        struct code_address at = {module, function->address + i};
        const struct symbol *next =
            code[i] == JUMP || code[i] == SHORT_JUMP ? target_of(search, at, code + i, size_bytes - i) : NULL;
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
    call.address -= NEAR_BYTES - 1;
    size_t size_bytes = 0;
    const uint8_t *code =
        module_file_code(sources_file(search->sources, call.module), call.address, &size_bytes);
    const struct symbol *callee = code && code[0] == CALL ? target_of(search, call, code, size_bytes) : NULL;
    int budget = MAX_FUNCTIONS;
    if (callee)
        leads_to_goal(search, call.module, callee, &budget);
    return callee;
}
