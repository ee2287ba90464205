#include "symbols/functions/function_names.h"

#include <stdio.h>

#include "symbols/elf/source_names.h"
#include "symbols/functions/module_functions.h"
#include "symbols/locator.h"

struct named_module {
    struct module_functions *functions; /* NULL until needed. */
    GHashTable *printed;                /* By the pointer to the mangled name. */
    bool is_stripped;
};

struct function_names {
    struct trace *trace;
    struct sources *sources;
    GArray *modules;
    GStringChunk *strings;
    GHashTable *symbols; /* Their names. */
};

static void clear_module(void *pointer)
{
    struct named_module *module = pointer;
    module_functions_free(module->functions);
    g_clear_pointer(&module->printed, g_hash_table_unref);
}

struct function_names *function_names_new(struct trace *trace, struct sources *sources)
{
    struct function_names *names = g_new(struct function_names, 1);
    *names = (struct function_names){trace, sources, g_array_new(false, true, sizeof(struct named_module)),
                                     g_string_chunk_new(BUFSIZ), g_hash_table_new(NULL, NULL)};
    g_array_set_clear_func(names->modules, clear_module);
    return names;
}

void function_names_free(struct function_names *names)
{
    if (!names)
        return;
    g_array_unref(names->modules);
    g_hash_table_unref(names->symbols);
    g_string_chunk_free(names->strings);
    g_free(names);
}

static struct named_module *module_of(struct function_names *names, uint32_t id)
{
    if (id >= names->modules->len)
        g_array_set_size(names->modules, id + 1);
    struct named_module *module = &g_array_index(names->modules, struct named_module, id);
    if (!module->functions)
        *module = (struct named_module){module_functions_of_trace(names->trace, names->sources, id),
                                        g_hash_table_new(NULL, NULL),
                                        trace_info(names->trace)->modules[id].is_stripped};
    return module;
}

static const char *printed_name(struct function_names *names, struct named_module *module,
                                const char *mangled)
{
    char *printed = g_hash_table_lookup(module->printed, mangled);
    if (!printed && mangled) {
        g_autofree char *name = name_of_function(mangled, module_functions_dialect(module->functions));
        printed = g_string_chunk_insert_const(names->strings, name);
        g_hash_table_insert(module->printed, (char *)mangled, printed);
    }
    return printed;
}

static const struct symbol *symbol_at(const struct named_module *module, uint64_t address)
{
    size_t count = 0;
    const struct symbol *symbols = module_functions_symbols(module->functions, &count);
    return symbol_covering(symbols, count, address);
}

/* A debug file may have come after the recording. Without that or a symbol of its own, as in a stripped C
 * library, an implementation goes by its ifunc. */
static const char *called_function(const struct named_module *module, uint64_t address)
{
    const struct symbol *symbol = symbol_at(module, address);
    if (symbol)
        return module_functions_of_symbol(module->functions, symbol);
    if (!module->is_stripped)
        return NULL;
    GArray *scopes = module_functions_scopes(module->functions);
    for (const struct scope_range *scope = spans_find(scopes, address); scope;
         scope = spans_find_next(scopes, scope, address))
        if (!scope->is_inlined && scope->function)
            return scope->function;
    const struct implementation *found =
        spans_find(module_functions_implementations(module->functions), address);
    return found ? found->ifunc->name : NULL;
}

size_t function_names_frames(struct function_names *names, struct code_address address,
                             struct function_frame frames[MAX_FUNCTION_FRAMES])
{
    frames[0] = (struct function_frame){0};
    if (address.module == NO_MODULE)
        return 1;
    struct named_module *module = module_of(names, address.module);
    struct source_scope scopes[MAX_FUNCTION_FRAMES];
    size_t scope_count = sources_scopes(names->sources, address, scopes, MAX_FUNCTION_FRAMES), count = 0;
    /* An inlined piece of a function is no frame, but it has the line. */
    size_t first = 0;
    for (size_t i = 0; i + 1 < scope_count && module_functions_has_scopes(module->functions); i++) {
        const char *mangled = module_functions_of_inlined(module->functions, scopes[i].function);
        if (!mangled)
            continue;
        frames[count++] =
            (struct function_frame){printed_name(names, module, mangled), mangled, scopes[first].place};
        first = i + 1;
    }
    const char *mangled = called_function(module, address.address);
    frames[count] = (struct function_frame){printed_name(names, module, mangled), mangled,
                                            scope_count ? scopes[first].place : (struct source_line){0}};
    return count + 1;
}

const char *function_names_innermost(struct function_names *names, struct code_address address)
{
    if (address.module == NO_MODULE)
        return NULL;
    struct named_module *module = module_of(names, address.module);
    struct source_scope scopes[MAX_FUNCTION_FRAMES];
    size_t count = module_functions_has_scopes(module->functions)
                       ? sources_functions(names->sources, address, scopes, MAX_FUNCTION_FRAMES)
                       : 0;
    const char *mangled = NULL;
    for (size_t i = 0; i + 1 < count && !mangled; i++)
        mangled = module_functions_of_inlined(module->functions, scopes[i].function);
    return printed_name(names, module, mangled ? mangled : called_function(module, address.address));
}

const char *function_names_called(struct function_names *names, struct code_address address)
{
    if (address.module == NO_MODULE)
        return NULL;
    struct named_module *module = module_of(names, address.module);
    return printed_name(names, module, called_function(module, address.address));
}

const char *function_names_symbol(struct function_names *names, uint32_t module, const struct symbol *symbol)
{
    const char *name = g_hash_table_lookup(names->symbols, symbol);
    if (name)
        return name;
    struct named_module *named = module_of(names, module);
    g_autofree char *whole = name_of_whole(symbol->name, module_functions_dialect(named->functions));
    if (symbol->is_function && g_str_equal(whole, symbol->name) && !name_is_anonymous_piece(whole)) {
        name = printed_name(names, named, module_functions_of_symbol(named->functions, symbol));
    } else {
        g_autofree char *demangled = name_demangle(symbol->name);
        name = g_string_chunk_insert_const(names->strings, demangled);
    }
    g_hash_table_insert(names->symbols, (void *)symbol, (char *)name);
    return name;
}

const char *function_names_hidden(struct function_names *names, struct code_address address)
{
    const char *name = function_names_innermost(names, address);
    const struct symbol *symbol = name ? symbol_at(module_of(names, address.module), address.address) : NULL;
    bool is_told =
        symbol && !name_is_anonymous_piece(symbol->name) && name == function_names_called(names, address);
    return is_told ? NULL : name;
}

const char *function_names_twins(struct function_names *names, struct code_address address)
{
    const struct named_module *module = address.module == NO_MODULE ? NULL : module_of(names, address.module);
    const struct symbol *symbol = module ? symbol_at(module, address.address) : NULL;
    g_autofree char *twins = symbol ? module_functions_twins(module->functions, symbol) : NULL;
    return twins ? g_string_chunk_insert_const(names->strings, twins) : NULL;
}
