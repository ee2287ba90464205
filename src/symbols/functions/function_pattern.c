#include "symbols/functions/function_pattern.h"

#include <string.h>

#include "base/map64.h"
#include "symbols/elf/names.h"
#include "symbols/locator.h"

#define STUB_SUFFIX "@plt"

struct function_pattern {
    struct name_pattern *name;
    bool is_word;
    enum name_fit least; /* What a name must reach in any module. */
};

/* A symbol, or a range of the DWARF, whose name fits at all. */
struct candidate {
    const struct symbol *symbol;
    const struct scope_range *scope;
    enum name_fit fit;
    bool is_stub, is_resolver;
};

struct function_code *function_code_new(void)
{
    struct function_code *code = g_new(struct function_code, 1);
    *code = (struct function_code){g_array_new(false, false, sizeof(struct function_entry)),
                                   g_array_new(false, false, sizeof(struct span)),
                                   g_array_new(false, false, sizeof(struct span)),
                                   g_array_new(false, false, sizeof(struct span))};
    return code;
}

void function_code_free(struct function_code *code)
{
    if (!code)
        return;
    g_array_unref(code->entries);
    g_array_unref(code->bodies);
    g_array_unref(code->inlined);
    g_array_unref(code->hosts);
    g_free(code);
}

struct function_pattern *function_pattern_new(const char *text)
{
    struct function_pattern *pattern = g_new(struct function_pattern, 1);
    *pattern = (struct function_pattern){name_pattern_new(text), !strpbrk(text, "(:<."), FIT_GLOB};
    return pattern;
}

void function_pattern_free(struct function_pattern *pattern)
{
    if (!pattern)
        return;
    name_pattern_free(pattern->name);
    g_free(pattern);
}

static struct candidate rate_symbol(const struct name_pattern *pattern, struct module_functions *functions,
                                    const struct symbol *symbol)
{
    unsigned dialect = module_functions_dialect(functions);
    struct candidate candidate = {.symbol = symbol, .fit = name_pattern_fit(pattern, symbol->name, dialect)};
    const char *function = module_functions_of_symbol(functions, symbol);
    if (function != symbol->name) {
        enum name_fit fit = name_pattern_fit(pattern, function, dialect);
        candidate.is_resolver = symbol->is_ifunc && fit > candidate.fit;
        candidate.fit = MAX(candidate.fit, fit);
    } else if (g_str_has_suffix(function, STUB_SUFFIX)) {
        g_autofree char *callee = g_strndup(function, strlen(function) - strlen(STUB_SUFFIX));
        enum name_fit fit = name_pattern_fit(pattern, callee, dialect);
        candidate.is_stub = fit > candidate.fit;
        candidate.fit = MAX(candidate.fit, fit);
    }
    return candidate;
}

/* A trace has no symbols for a stripped file whose debug file came after the recording. */
static void list_scopes(const struct name_pattern *pattern, struct module_functions *functions,
                        GArray *candidates)
{
    const GArray *scopes = module_functions_scopes(functions);
    size_t count = 0;
    const struct symbol *symbols = module_functions_symbols(functions, &count);
    g_autoptr(GHashTable) fits = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < scopes->len; i++) {
        const struct scope_range *scope = &g_array_index(scopes, struct scope_range, i);
        if (!scope->is_inlined && symbol_covering(symbols, count, scope->span.start))
            continue;
        gpointer fit = NULL;
        if (!g_hash_table_lookup_extended(fits, scope->function, NULL, &fit)) {
            const char *name = module_functions_of_inlined(functions, scope->function);
            fit = GINT_TO_POINTER(name ? name_pattern_fit(pattern, name, module_functions_dialect(functions))
                                       : FIT_NONE);
            g_hash_table_insert(fits, (char *)scope->function, fit);
        }
        struct candidate candidate = {.scope = scope, .fit = (enum name_fit)GPOINTER_TO_INT(fit)};
        if (candidate.fit != FIT_NONE)
            g_array_append_val(candidates, candidate);
    }
}

static GArray *list_candidates(const struct name_pattern *pattern, struct module_functions *functions)
{
    GArray *candidates = g_array_new(false, false, sizeof(struct candidate));
    size_t count = 0;
    const struct symbol *symbols = module_functions_symbols(functions, &count);
    for (size_t i = 0; i < count; i++) {
        if (!symbols[i].is_function)
            continue;
        struct candidate candidate = rate_symbol(pattern, functions, &symbols[i]);
        if (candidate.fit != FIT_NONE)
            g_array_append_val(candidates, candidate);
    }
    list_scopes(pattern, functions, candidates);
    return candidates;
}

/* Returns the fit that a name must reach in this module. */
static enum name_fit raise_least(struct function_pattern *pattern, const GArray *candidates)
{
    enum name_fit least = pattern->least;
    for (guint i = 0; i < candidates->len; i++) {
        const struct candidate *candidate = &g_array_index(candidates, struct candidate, i);
        /* With line tables only, the DWARF calls the copies of put(int) just "put". */
        bool is_vague = pattern->is_word && (candidate->scope || candidate->is_stub);
        least = MAX(least, MIN(candidate->fit, is_vague ? FIT_SPELLING : FIT_EXACT));
    }
    pattern->least = MIN(least, pattern->is_word ? FIT_SPELLING : FIT_EXACT);
    return least;
}

void function_pattern_show(struct function_pattern *pattern, struct module_functions *functions)
{
    g_autoptr(GArray) candidates = list_candidates(pattern->name, functions);
    raise_least(pattern, candidates);
}

static void add_entry(struct function_code *code, uint64_t address, enum entry_kind kind,
                      const struct symbol *symbol)
{
    struct function_entry entry = {address, kind, symbol};
    g_array_append_val(code->entries, entry);
}

static void add_ifunc(struct module_functions *functions, const struct symbol *ifunc,
                      struct function_code *code)
{
    add_entry(code, ifunc->address, ENTRY_RESOLVER, ifunc);
    const GArray *all = module_functions_implementations(functions);
    for (guint i = 0; i < all->len; i++) {
        const struct implementation *implementation = &g_array_index(all, struct implementation, i);
        if (implementation->ifunc != ifunc)
            continue;
        add_entry(code, implementation->span.start, ENTRY_IMPLEMENTATION, ifunc);
        g_array_append_val(code->bodies, implementation->span);
    }
}

static bool is_piece(const char *name, unsigned dialect)
{
    static const char *const marks[] = {".part.",  "._omp_",   ".omp",     "._loopfn.",   ".actor",
                                        ".resume", ".destroy", ".cleanup", "omp_outlined"};
    if ((dialect & DIALECT_GO) && !name_is_mangled(name))
        return g_str_has_suffix(name, "-fm");
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        if (strstr(name, marks[i]))
            return true;
    return g_str_has_prefix(name, "_ZT");
}

static void add_symbol(struct module_functions *functions, const struct symbol *symbol,
                       struct function_code *code)
{
    unsigned dialect = module_functions_dialect(functions);
    bool is_go = (dialect & DIALECT_GO) && !name_is_mangled(symbol->name);
    struct span body = {symbol->address, symbol->address + symbol->size, 0};
    g_array_append_val(code->bodies, body);
    if (is_go || !name_is_fragment(symbol->name))
        add_entry(code, symbol->address, is_piece(symbol->name, dialect) ? ENTRY_PIECE : ENTRY_FUNCTION,
                  symbol);
}

static void add_scope(const struct scope_range *scope, struct function_code *code)
{
    g_array_append_val(scope->is_inlined ? code->inlined : code->bodies, scope->span);
    if (scope->entry >= scope->span.start && scope->entry < scope->span.end)
        add_entry(code, scope->entry, scope->is_inlined ? ENTRY_INLINED : ENTRY_FUNCTION, NULL);
}

static void list_hosts(struct module_functions *functions, struct function_code *code)
{
    GArray *scopes = module_functions_scopes(functions);
    struct map64 entries = {0};
    for (guint i = 0; i < code->inlined->len; i++) {
        uint64_t address = g_array_index(code->inlined, struct span, i).start;
        for (const struct scope_range *scope = spans_find(scopes, address); scope;
             scope = spans_find_next(scopes, scope, address))
            if (!scope->is_inlined)
                *map64_at(&entries, scope->entry) = 1;
    }
    g_array_set_size(code->hosts, 0);
    for (guint i = 0; entries.count && i < scopes->len; i++) {
        const struct scope_range *scope = &g_array_index(scopes, struct scope_range, i);
        if (!scope->is_inlined && map64_get(&entries, scope->entry))
            g_array_append_val(code->hosts, scope->span);
    }
    map64_clear(&entries);
    spans_sort(code->hosts);
}

bool function_pattern_select(struct function_pattern *pattern, struct module_functions *functions,
                             struct function_code *code)
{
    g_autoptr(GArray) candidates = list_candidates(pattern->name, functions);
    enum name_fit least = raise_least(pattern, candidates);
    bool any = false;
    for (guint i = 0; i < candidates->len; i++) {
        const struct candidate *candidate = &g_array_index(candidates, struct candidate, i);
        if (candidate->fit < least)
            continue;
        any = true;
        if (candidate->scope)
            add_scope(candidate->scope, code);
        else if (candidate->is_stub)
            add_entry(code, candidate->symbol->address, ENTRY_STUB, candidate->symbol);
        else if (candidate->symbol->is_ifunc && !candidate->is_resolver)
            add_ifunc(functions, candidate->symbol, code);
        else
            add_symbol(functions, candidate->symbol, code);
    }
    spans_sort(code->bodies);
    spans_sort(code->inlined);
    list_hosts(functions, code);
    return any;
}
