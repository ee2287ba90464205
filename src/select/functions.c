/* functions.c: a module's symbols are matched when its code is first met, which suits live traces too. */
#include "select/functions.h"

#include "base/map64.h"
#include "select/selection.h"
#include "symbols/elf/names.h"

#define STUB_SUFFIX "@plt"

struct extent {
    uint64_t start, size;
};

struct module_matches {
    struct map64 entries; /* An address to MOVE_ENTER or MOVE_STUB. */
    GArray *extents;      /* Sorted. */
};

struct functions {
    struct trace *trace;
    char **names;
    GPtrArray *patterns;
    GMutex lock;
    GHashTable *modules; /* A module's number to its matches. */
    bool *matched;       /* For each name. */
};

static void module_matches_free(gpointer pointer)
{
    struct module_matches *matches = pointer;
    map64_clear(&matches->entries);
    g_array_unref(matches->extents);
    g_free(matches);
}

struct functions *functions_new(struct trace *trace, char **names)
{
    struct functions *functions = g_new0(struct functions, 1);
    functions->trace = trace;
    functions->names = names;
    functions->patterns = g_ptr_array_new_with_free_func((GDestroyNotify)name_pattern_free);
    for (char **name = names; *name; name++)
        g_ptr_array_add(functions->patterns, name_pattern_new(*name));
    g_mutex_init(&functions->lock);
    functions->modules = g_hash_table_new_full(NULL, NULL, NULL, module_matches_free);
    functions->matched = g_new0(bool, functions->patterns->len);
    return functions;
}

void functions_free(struct functions *functions)
{
    if (!functions)
        return;
    g_ptr_array_unref(functions->patterns);
    g_mutex_clear(&functions->lock);
    g_hash_table_unref(functions->modules);
    g_free(functions->matched);
    g_free(functions);
}

static bool is_named(struct functions *functions, const char *mangled)
{
    bool any = false;
    for (guint i = 0; i < functions->patterns->len; i++) {
        if (name_pattern_matches(functions->patterns->pdata[i], mangled))
            any = functions->matched[i] = true;
    }
    return any;
}

static void match_symbol(struct functions *functions, const struct symbol *symbol,
                         struct module_matches *matches)
{
    if (symbol->is_ifunc) {
        is_named(functions, symbol->name); /* It only picks the function, which its stubs then lead to. */
    } else if (is_named(functions, symbol->name)) {
        struct extent extent = {symbol->address, symbol->size};
        g_array_append_val(matches->extents, extent);
        if (!name_is_fragment(symbol->name))
            *map64_at(&matches->entries, symbol->address) = MOVE_ENTER;
    } else if (g_str_has_suffix(symbol->name, STUB_SUFFIX)) {
        g_autofree char *callee = g_strndup(symbol->name, strlen(symbol->name) - strlen(STUB_SUFFIX));
        if (is_named(functions, callee) && !map64_get(&matches->entries, symbol->address))
            *map64_at(&matches->entries, symbol->address) = MOVE_STUB;
    }
}

static const struct module_matches *matches_in(struct functions *functions, uint32_t module)
{
    g_mutex_lock(&functions->lock);
    struct module_matches *matches = g_hash_table_lookup(functions->modules, GUINT_TO_POINTER(module));
    if (!matches) {
        matches = g_new0(struct module_matches, 1);
        matches->extents = g_array_new(false, false, sizeof(struct extent));
        size_t count = 0;
        const struct symbol *symbols =
            module == NO_MODULE ? NULL : trace_symbols(functions->trace, module, &count);
        for (size_t i = 0; i < count; i++) {
            if (symbols[i].is_function)
                match_symbol(functions, &symbols[i], matches);
        }
        g_hash_table_insert(functions->modules, GUINT_TO_POINTER(module), matches);
    }
    g_mutex_unlock(&functions->lock);
    return matches;
}

void functions_find_entries(void *context, const struct block *block, uint8_t *entries)
{
    const struct map64 *known = &matches_in(context, block->module)->entries;
    for (unsigned i = 0; known->count && i < block->instruction_count; i++)
        entries[i] = (uint8_t)map64_get(known, instruction_pc(block, i) - block->bias);
}

bool functions_cover(struct functions *functions, struct code_address address)
{
    const GArray *extents = matches_in(functions, address.module)->extents;
    const struct extent *all = (const struct extent *)extents->data;
    size_t after = 0;
    for (size_t high = extents->len; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (all[middle].start <= address.address)
            after = middle + 1;
        else
            high = middle;
    }
    return after > 0 && address.address - all[after - 1].start < all[after - 1].size;
}

/* A program that kept its symbols names one of these. */
static bool is_stripped(struct trace *trace, uint32_t module)
{
    size_t count = 0;
    const struct symbol *symbols = trace_symbols(trace, module, &count);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(symbols[i].name, "main") == 0 || strcmp(symbols[i].name, "_start") == 0)
            return false;
    }
    return true;
}

static void explain(struct functions *functions, guint name, const bool *loaded, const char *stripped,
                    GError **error)
{
    struct nearest_names *nearest = nearest_names_new(functions->names[name]);
    bool is_global = false;
    for (uint32_t module = 0; module < trace_info(functions->trace)->module_count; module++) {
        size_t count = 0;
        const struct symbol *symbols =
            loaded[module] ? trace_symbols(functions->trace, module, &count) : NULL;
        for (size_t i = 0; i < count; i++) {
            if (symbols[i].is_function)
                nearest_names_offer(nearest, symbols[i].name);
            else
                is_global |= name_pattern_matches(functions->patterns->pdata[name], symbols[i].name);
        }
    }
    g_autofree char *names = nearest_names_finish(nearest);
    g_autoptr(GString) text = g_string_new(NULL);
    if (is_global)
        g_string_append(text, "; it is a global, which --watch selects");
    if (stripped)
        g_string_append_printf(text, "; %s is stripped, so its own functions have no names", stripped);
    if (names)
        g_string_append_printf(text, "; the nearest names are: %s", names);
    error_set(error, ERROR_NO_MATCH, "--function %s matches no function%s", functions->names[name],
              text->str);
}

bool functions_check(struct functions *functions, const uint32_t *threads, size_t thread_count,
                     GError **error)
{
    const struct trace_info *info = trace_info(functions->trace);
    g_autofree bool *selected = g_new0(bool, info->image_count);
    g_autofree bool *loaded = g_new0(bool, info->module_count);
    const char *stripped = NULL;
    for (size_t i = 0; i < thread_count; i++)
        selected[info->threads[threads[i]].start.image] = true;
    for (size_t i = 0; i < info->mapping_count; i++) {
        const struct mapping *mapping = &info->mappings[i];
        if (!selected[mapping->image] || loaded[mapping->module])
            continue;
        loaded[mapping->module] = true;
        matches_in(functions, mapping->module);
        const char *path = info->modules[mapping->module].path;
        if (strcmp(path, info->images[mapping->image].start.exe) == 0 &&
            is_stripped(functions->trace, mapping->module))
            stripped = path;
    }
    for (guint i = 0; i < functions->patterns->len; i++) {
        if (!functions->matched[i]) {
            explain(functions, i, loaded, stripped, error);
            return false;
        }
    }
    return true;
}
