#include "symbols/summary/tail_calls.h"

#include <string.h>

#include "symbols/locator.h"
#include "trace/read/summaries.h"

enum { MAX_FUNCTIONS = 16 };

struct tail_calls {
    struct trace *trace;
    struct summaries *summaries;
    GHashTable *definitions; /* By module: a table of its function symbols by name. */
};

struct tail_search {
    struct tail_calls *calls;
    struct tail_goal goal;
    struct tail_chain *chain;
    int budget; /* How many more functions may be looked into. */
};

struct tail_calls *tail_calls_new(struct trace *trace, struct summaries *summaries)
{
    struct tail_calls *calls = g_new(struct tail_calls, 1);
    *calls = (struct tail_calls){trace, summaries,
                                 g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref)};
    return calls;
}

void tail_calls_free(struct tail_calls *calls)
{
    g_hash_table_unref(calls->definitions);
    g_free(calls);
}

void tail_chain_free(void *pointer)
{
    struct tail_chain *chain = pointer;
    g_free(chain->callee);
    g_free(chain->goal);
    g_array_unref(chain->possible);
    g_array_unref(chain->certain);
    g_free(chain);
}

static const struct symbol *function_at(const struct tail_calls *calls, struct code_address address)
{
    size_t count = 0;
    const struct symbol *symbols = trace_symbols(calls->trace, address.module, &count);
    const struct symbol *symbol = symbol_covering(symbols, count, address.address);
    return symbol && symbol->is_function && symbol->address == address.address ? symbol : NULL;
}

static char *without_plt(const struct symbol *function)
{
    return g_strndup(function->name, strcspn(function->name, "@"));
}

static GHashTable *definitions_of(const struct tail_calls *calls, uint32_t module)
{
    GHashTable *table = g_hash_table_lookup(calls->definitions, GUINT_TO_POINTER(module));
    if (table)
        return table;
    table = g_hash_table_new(g_str_hash, g_str_equal);
    size_t count = 0;
    const struct symbol *symbols = trace_symbols(calls->trace, module, &count);
    for (size_t i = 0; i < count; i++)
        if (symbols[i].is_function)
            g_hash_table_insert(table, (char *)symbols[i].name, (void *)&symbols[i]);
    g_hash_table_insert(calls->definitions, GUINT_TO_POINTER(module), table);
    return table;
}

/* Where a PLT stub leads, if just one function of that name ran; otherwise NO_MODULE. */
static struct code_address find_definition(const struct tail_calls *calls, const char *name)
{
    struct code_address found = {NO_MODULE, 0};
    unsigned count = 0;
    for (uint32_t module = 0; module < trace_info(calls->trace)->module_count; module++) {
        const struct symbol *symbol = trace_has_summaries(calls->trace, module)
                                          ? g_hash_table_lookup(definitions_of(calls, module), name)
                                          : NULL;
        if (symbol && trace_summary(calls->trace, (struct code_address){module, symbol->address}) && ++count)
            found = (struct code_address){module, symbol->address};
    }
    return count == 1 ? found : (struct code_address){NO_MODULE, 0};
}

/* A function that has no summary, where others have, did not run. */
static const struct function_summary *summary_if_run(const struct tail_calls *calls,
                                                     struct code_address address)
{
    return trace_has_summaries(calls->trace, address.module) ? trace_summary(calls->trace, address)
                                                             : summaries_find(calls->summaries, address);
}

static bool leads_to_goal(struct tail_search *search, struct code_address entry);

/* Returns whether one of the function's direct jumps, or of its indirect ones, may lead to the goal. */
// NOLINTNEXTLINE(misc-no-recursion): the budget bounds it.
static bool try_jumps(struct tail_search *search, uint32_t module, const struct function_summary *function,
                      bool are_direct)
{
    GArray *certain = search->chain->certain;
    guint before = certain->len;
    const struct summary_call *first = NULL;
    for (uint32_t i = 0; i < function->call_count; i++) {
        const struct summary_call *jump = &function->calls[i];
        if (!jump->is_jump || are_direct != (jump->target != 0))
            continue;
        bool is_repeat = first && first->target == jump->target;
        if (are_direct && !is_repeat && !leads_to_goal(search, (struct code_address){module, jump->target}))
            continue;
        g_array_append_vals(search->chain->possible, &(struct code_address){module, jump->address}, 1);
        if (first && !is_repeat)
            g_array_set_size(certain, before);
        first = first ? first : jump;
    }
    if (first)
        g_array_append_vals(certain, &(struct code_address){module, first->address}, 1);
    return first;
}

// NOLINTNEXTLINE(misc-no-recursion): the budget bounds it.
static bool leads_to_goal(struct tail_search *search, struct code_address entry)
{
    const struct symbol *symbol = function_at(search->calls, entry);
    if (!symbol)
        return false;
    g_autofree char *name = without_plt(symbol);
    if (search->goal.is_reached(name, search->goal.context)) {
        if (!search->chain->goal)
            search->chain->goal = g_steal_pointer(&name);
        return true;
    }
    if (g_str_has_suffix(symbol->name, "@plt"))
        entry = find_definition(search->calls, name);
    const struct function_summary *function =
        --search->budget < 0 ? NULL : summary_if_run(search->calls, entry);
    return function && (try_jumps(search, entry.module, function, true) ||
                        try_jumps(search, entry.module, function, false));
}

/* The address is 0 unless the call is direct. */
static struct code_address target_of(const struct tail_calls *calls, struct code_address call)
{
    const struct function_summary *caller = summaries_find(calls->summaries, call);
    const struct summary_call *found = caller ? summary_call_at(caller, call.address) : NULL;
    return (struct code_address){call.module, found ? found->target : 0};
}

struct tail_chain *tail_calls_find(struct tail_calls *calls, struct code_address call,
                                   struct code_address entry, struct tail_goal goal)
{
    struct tail_chain *chain = g_new(struct tail_chain, 1);
    *chain = (struct tail_chain){.possible = g_array_new(false, false, sizeof(struct code_address)),
                                 .certain = g_array_new(false, false, sizeof(struct code_address))};
    if (!entry.address)
        entry = target_of(calls, call);
    const struct symbol *callee = entry.address ? function_at(calls, entry) : NULL;
    if (callee) {
        chain->callee = without_plt(callee);
        leads_to_goal(&(struct tail_search){calls, goal, chain, MAX_FUNCTIONS}, entry);
    }
    return chain;
}
