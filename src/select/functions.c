/* functions.c: a module's functions are matched when its code is first met, which suits live traces too. */
#include "select/functions.h"

#include "base/intern.h"
#include "base/map64.h"
#include "select/selection.h"
#include "symbols/elf/names.h"
#include "symbols/functions/function_pattern.h"

#define STUB_SUFFIX "@plt"

struct module_matches {
    struct module_functions *all;
    struct function_code *code;
    struct map64 entries; /* An address to the kind of move that precedes it. */
    bool *selected_by;    /* For each name. */
    bool is_complete;     /* `entries` is filled in, and nothing changes any more. */
};

struct functions {
    struct trace *trace;
    char **names;
    GPtrArray *patterns;
    GMutex lock;
    struct sources *sources;
    GPtrArray *modules;       /* Of struct module_matches, by number. */
    GHashTable *other_ifuncs; /* The names of those that only share code with a selected one. */
    gint has_unsure_calls;    /* Atomic. */
    GArray *waiting; /* The numbers of the modules without symbols. In a live trace those may still come. */
};

static void module_matches_free(gpointer pointer)
{
    struct module_matches *matches = pointer;
    map64_clear(&matches->entries);
    function_code_free(matches->code);
    module_functions_free(matches->all);
    g_free(matches->selected_by);
    g_free(matches);
}

struct functions *functions_new(struct trace *trace, char **names)
{
    struct functions *functions = g_new0(struct functions, 1);
    functions->trace = trace;
    functions->names = names;
    functions->patterns = g_ptr_array_new_with_free_func((GDestroyNotify)function_pattern_free);
    for (char **name = names; *name; name++)
        g_ptr_array_add(functions->patterns, function_pattern_new(*name));
    g_mutex_init(&functions->lock);
    functions->sources = sources_new(trace);
    functions->modules = g_ptr_array_new_with_free_func(module_matches_free);
    functions->other_ifuncs = g_hash_table_new(g_str_hash, g_str_equal);
    functions->waiting = g_array_new(false, false, sizeof(uint32_t));
    return functions;
}

void functions_free(struct functions *functions)
{
    if (!functions)
        return;
    g_ptr_array_unref(functions->patterns);
    g_mutex_clear(&functions->lock);
    g_ptr_array_unref(functions->modules);
    g_hash_table_unref(functions->other_ifuncs);
    g_array_unref(functions->waiting);
    sources_free(functions->sources);
    g_free(functions);
}

static void note_other_ifuncs(struct functions *functions, struct module_matches *matches)
{
    struct map64 resolvers = {0};
    for (guint i = 0; i < matches->code->entries->len; i++) {
        const struct function_entry *entry = &g_array_index(matches->code->entries, struct function_entry, i);
        if (entry->kind == ENTRY_RESOLVER)
            *map64_at(&resolvers, entry->address) = 1;
    }
    const GArray *all = resolvers.count ? module_functions_implementations(matches->all) : NULL;
    for (guint i = 0; all && i < all->len; i++) {
        const struct implementation *one = &g_array_index(all, struct implementation, i);
        if (map64_get(&resolvers, one->ifunc->address) || !spans_find(matches->code->bodies, one->span.start))
            continue;
        g_hash_table_add(functions->other_ifuncs, (char *)one->ifunc->name);
        *map64_at(&matches->entries, one->span.start) = MOVE_SHARED;
    }
    map64_clear(&resolvers);
}

static bool has_symbols(const struct functions *functions, uint32_t module)
{
    size_t count = 0;
    trace_symbols(functions->trace, module, &count);
    return count > 0;
}

static struct module_matches *show_module(struct functions *functions, uint32_t module)
{
    struct module_matches *matches = g_new0(struct module_matches, 1);
    matches->all = module_functions_of_trace(functions->trace, functions->sources, module);
    matches->code = function_code_new();
    matches->selected_by = g_new0(bool, functions->patterns->len);
    for (guint i = 0; i < functions->patterns->len; i++)
        function_pattern_show(functions->patterns->pdata[i], matches->all);
    return matches;
}

/* An exact name in one module keeps the pattern from being a glob in another, so all are shown first. */
static void take_new_modules(struct functions *functions)
{
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    for (guint i = functions->waiting->len; i-- > 0;) {
        uint32_t module = g_array_index(functions->waiting, uint32_t, i);
        struct module_matches *old = functions->modules->pdata[module];
        if (!old->is_complete && !has_symbols(functions, module))
            continue;
        g_array_remove_index_fast(functions->waiting, i);
        if (old->is_complete)
            continue;
        module_matches_free(old);
        g_ptr_array_add(shown, functions->modules->pdata[module] = show_module(functions, module));
    }
    for (uint32_t module = functions->modules->len; module < trace_info(functions->trace)->module_count;
         module++) {
        if (!has_symbols(functions, module))
            g_array_append_val(functions->waiting, module);
        g_ptr_array_add(functions->modules, show_module(functions, module));
        g_ptr_array_add(shown, functions->modules->pdata[module]);
    }
    for (guint i = 0; i < shown->len; i++) {
        struct module_matches *matches = shown->pdata[i];
        for (guint name = 0; name < functions->patterns->len; name++)
            matches->selected_by[name] =
                function_pattern_select(functions->patterns->pdata[name], matches->all, matches->code);
        note_other_ifuncs(functions, matches);
    }
}

static void list_other_stubs(const struct functions *functions, struct module_matches *matches)
{
    size_t count = 0;
    const struct symbol *symbols = module_functions_symbols(matches->all, &count);
    for (size_t i = 0; i < count; i++) {
        if (!g_str_has_suffix(symbols[i].name, STUB_SUFFIX))
            continue;
        g_autofree char *callee = g_strndup(symbols[i].name, strlen(symbols[i].name) - strlen(STUB_SUFFIX));
        if (g_hash_table_contains(functions->other_ifuncs, callee))
            *map64_at(&matches->entries, symbols[i].address) = MOVE_OTHER_STUB;
    }
}

static void list_entries(const struct functions *functions, struct module_matches *matches)
{
    if (g_hash_table_size(functions->other_ifuncs))
        list_other_stubs(functions, matches);
    for (guint i = 0; i < matches->code->entries->len; i++) {
        const struct function_entry *entry = &g_array_index(matches->code->entries, struct function_entry, i);
        if (entry->kind == ENTRY_INLINED || entry->kind == ENTRY_RESOLVER)
            continue;
        uint64_t *move = map64_at(&matches->entries, entry->address);
        if (*move != MOVE_SHARED || entry->kind != ENTRY_IMPLEMENTATION)
            *move = entry->kind == ENTRY_STUB && *move != MOVE_ENTER ? MOVE_STUB : MOVE_ENTER;
    }
    matches->is_complete = true;
}

static const struct module_matches *matches_in(struct functions *functions, uint32_t module)
{
    g_mutex_lock(&functions->lock);
    struct module_matches *matches =
        module < functions->modules->len ? functions->modules->pdata[module] : NULL;
    if (!matches || !matches->is_complete) {
        take_new_modules(functions);
        matches = functions->modules->pdata[module];
        list_entries(functions, matches);
    }
    g_mutex_unlock(&functions->lock);
    return matches;
}

static enum code_role role_in(const struct function_code *code, uint64_t address)
{
    if (spans_find(code->bodies, address))
        return CODE_BODY;
    if (!spans_find(code->hosts, address))
        return CODE_OTHER;
    return spans_find(code->inlined, address) ? CODE_INLINED : CODE_HOST;
}

void functions_find_entries(void *context, const struct block *block, uint8_t *entries)
{
    if (block->module == NO_MODULE)
        return;
    const struct module_matches *matches = matches_in(context, block->module);
    for (unsigned i = 0; matches->entries.count && i < block->instruction_count; i++)
        entries[i] = (uint8_t)map64_get(&matches->entries, instruction_pc(block, i) - block->bias);
    enum code_role before = CODE_OTHER;
    for (unsigned i = 0; matches->code->hosts->len && i < block->instruction_count; i++) {
        enum code_role role = role_in(matches->code, instruction_pc(block, i) - block->bias);
        if (!entries[i] && role != before && (role == CODE_INLINED || role == CODE_HOST))
            entries[i] = role == CODE_INLINED ? MOVE_INLINED : MOVE_HOST;
        before = block->instructions[i].transfer == TRANSFER_NONE ? role : CODE_OTHER;
    }
}

enum code_role functions_role(struct functions *functions, struct code_address address)
{
    return address.module == NO_MODULE
               ? CODE_OTHER
               : role_in(matches_in(functions, address.module)->code, address.address);
}

/* NULL unless the entry's code also has a name that is not selected. */
static char *unselected_twins(const struct module_matches *matches, const struct function_entry *entry,
                              const struct map64 *selected)
{
    size_t count = 0;
    const struct symbol *symbols = module_functions_symbols(matches->all, &count), *symbol = entry->symbol;
    size_t first = (size_t)(symbol - symbols), end = first;
    while (first > 0 && symbols[first - 1].address == symbol->address)
        first--;
    while (end < count && symbols[end].address == symbol->address)
        end++;
    return map64_get(selected, symbol->address) < end - first ? module_functions_twins(matches->all, symbol)
                                                              : NULL;
}

static const char *caveat_in(const struct module_matches *matches)
{
    const GArray *entries = matches->code->entries;
    struct map64 selected = {0}; /* How many of the names at an address are. */
    for (guint i = 0; i < entries->len; i++)
        ++*map64_at(&selected, g_array_index(entries, struct function_entry, i).address);
    g_autofree char *text = NULL;
    for (guint i = 0; i < entries->len && !text; i++) {
        const struct function_entry *entry = &g_array_index(entries, struct function_entry, i);
        g_autofree char *twins = entry->kind == ENTRY_FUNCTION && entry->symbol
                                     ? unselected_twins(matches, entry, &selected)
                                     : NULL;
        g_autofree char *name =
            twins ? name_of_function(entry->symbol->name, module_functions_dialect(matches->all)) : NULL;
        if (twins)
            text = g_strdup_printf(
                "--function %s also keeps the calls of %s, since the program has one copy of code "
                "for them; unless they are aliases, build without folding identical code "
                "(-fno-ipa-icf, and no --icf)",
                name, twins);
    }
    map64_clear(&selected);
    return intern_string(text);
}

void functions_note_unsure_call(struct functions *functions)
{
    if (!g_atomic_int_get(&functions->has_unsure_calls))
        g_atomic_int_set(&functions->has_unsure_calls, true);
}

static const char *caveat_of_ifuncs(const struct functions *functions)
{
    g_autoptr(GList) others =
        g_list_sort(g_hash_table_get_keys(functions->other_ifuncs), (GCompareFunc)strcmp);
    g_autofree char *text = g_strdup_printf(
        "--function may also keep calls of %s: it has the same implementation as a selected function, and "
        "calls through a pointer or without the PLT do not say which of them was meant",
        (const char *)g_list_last(others)->data);
    return intern_string(text);
}

const char *functions_caveat(struct functions *functions)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&functions->lock);
    const char *caveat = g_atomic_int_get(&functions->has_unsure_calls) ? caveat_of_ifuncs(functions) : NULL;
    for (guint i = 0; i < functions->modules->len && !caveat; i++)
        caveat = caveat_in(functions->modules->pdata[i]);
    return caveat;
}

static void offer_inlined(const struct module_matches *matches, struct nearest_names *nearest)
{
    const GArray *scopes = module_functions_scopes(matches->all);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < scopes->len; i++) {
        const struct scope_range *scope = &g_array_index(scopes, struct scope_range, i);
        if (scope->is_inlined && scope->function && g_hash_table_add(seen, (char *)scope->function))
            nearest_names_offer(nearest, scope->function);
    }
}

static bool selects_any(const struct functions *functions, guint name, const bool *loaded)
{
    for (guint module = 0; module < functions->modules->len; module++)
        if (loaded[module] && ((struct module_matches *)functions->modules->pdata[module])->selected_by[name])
            return true;
    return false;
}

static void explain(struct functions *functions, guint name, const bool *loaded, uint32_t program,
                    GError **error)
{
    struct nearest_names *nearest = nearest_names_new(functions->names[name]);
    struct name_pattern *pattern = name_pattern_new(functions->names[name]);
    bool is_global = false;
    for (uint32_t id = 0; id < trace_info(functions->trace)->module_count; id++) {
        size_t count = 0;
        const struct symbol *symbols = loaded[id] ? trace_symbols(functions->trace, id, &count) : NULL;
        for (size_t i = 0; i < count; i++) {
            if (symbols[i].is_function)
                nearest_names_offer(nearest, symbols[i].name);
            else
                is_global |= name_pattern_matches(pattern, symbols[i].name);
        }
        if (loaded[id])
            offer_inlined(functions->modules->pdata[id], nearest);
    }
    name_pattern_free(pattern);
    g_autofree char *names = nearest_names_finish(nearest);
    g_autoptr(GString) text = g_string_new(NULL);
    if (is_global)
        g_string_append(text, "; it is a global, which --watch selects");
    const struct module *module =
        program == NO_MODULE ? NULL : &trace_info(functions->trace)->modules[program];
    if (module && module->is_stripped)
        g_string_append_printf(text, "; %s is stripped, so its own functions have no names", module->path);
    else if (module)
        g_string_append_printf(text, "; %s has no debug information, so its inlined functions have no names",
                               module->path);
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
    uint32_t program = NO_MODULE; /* One that lacks names. */
    for (size_t i = 0; i < thread_count; i++)
        selected[info->threads[threads[i]].start.image] = true;
    for (uint32_t module = 0; module < info->module_count; module++)
        loaded[module] = info->modules[module].is_generated;
    take_new_modules(functions);
    for (size_t i = 0; i < info->mapping_count; i++) {
        const struct mapping *mapping = &info->mappings[i];
        if (!selected[mapping->image] || loaded[mapping->module])
            continue;
        loaded[mapping->module] = true;
        const struct module_matches *matches = functions->modules->pdata[mapping->module];
        if (strcmp(info->modules[mapping->module].path, info->images[mapping->image].start.exe) == 0 &&
            module_functions_scopes(matches->all)->len == 0)
            program = mapping->module;
    }
    for (guint i = 0; i < functions->patterns->len; i++) {
        if (!selects_any(functions, i, loaded)) {
            explain(functions, i, loaded, program, error);
            return false;
        }
    }
    return true;
}
