#include "analysis/baseline/trust.h"

#include <fnmatch.h>
#include <string.h>

#include "select/functions.h"
#include "symbols/elf/names.h"

enum verdict { UNJUDGED, UNTRUSTED, TRUSTED };

struct trusted_name {
    char *list[2]; /* The name and NULL. */
    /* One of these is NULL. */
    struct name_pattern *pattern;
    struct functions *functions;
};

struct trusted_code {
    struct baseline *baseline;
    struct map64 verdicts; /* By symbol. */
    guint count;
    struct trusted_name names[];
};

struct trusted_code *trusted_code_new(struct baseline *baseline, struct trace *trace)
{
    struct trusted_code *trusted =
        g_malloc0(sizeof *trusted + baseline->trusted->len * sizeof *trusted->names);
    trusted->baseline = baseline;
    trusted->count = baseline->trusted->len;
    for (guint i = 0; i < baseline->trusted->len; i++) {
        struct trusted_name *name = &trusted->names[i];
        name->list[0] = baseline->trusted->pdata[i];
        if (i < baseline->symbol_name_count)
            name->pattern = name_pattern_new(name->list[0]);
        else
            name->functions = functions_new(trace, name->list);
    }
    return trusted;
}

void trusted_code_free(struct trusted_code *trusted)
{
    for (guint i = 0; i < trusted->count; i++) {
        name_pattern_free(trusted->names[i].pattern);
        functions_free(trusted->names[i].functions);
    }
    map64_clear(&trusted->verdicts);
    g_free(trusted);
}

/* Cuts the last ".0" or ".isra". The format fixes which suffixes count. False if there is none. */
static bool cut_clone_suffix(char *name)
{
    static const char *const kinds[] = {"isra",  "constprop", "part",        "cold",       "lto_priv", "llvm",
                                        "clone", "__uniq",    "specialized", "localalias", NULL};
    char *dot = strrchr(name, '.');
    if (!dot || dot == name || !dot[1] ||
        (dot[1 + strspn(dot + 1, "0123456789")] && !g_strv_contains(kinds, dot + 1)))
        return false;
    *dot = '\0';
    return true;
}

static bool matches_symbol(const struct trusted_name *name, const char *symbol)
{
    bool is_thunk = g_str_has_prefix(symbol, "_ZT");
    if (name_is_mangled(symbol) && !is_thunk)
        return name_pattern_matches(name->pattern, symbol);
    g_autofree char *shown = is_thunk ? name_demangle(symbol) : g_strdup(symbol);
    bool found = fnmatch(name->list[0], symbol, 0) == 0;
    do
        found = found || g_str_equal(name->list[0], shown) || fnmatch(name->list[0], shown, 0) == 0;
    while (!found && cut_clone_suffix(shown));
    return found;
}

static bool holds_symbol(struct trusted_code *trusted, const struct symbol *symbol)
{
    uint64_t *verdict = map64_at(&trusted->verdicts, (uintptr_t)symbol);
    for (guint i = 0; *verdict == UNJUDGED && i < trusted->baseline->symbol_name_count; i++)
        if (matches_symbol(&trusted->names[i], symbol->name))
            *verdict = TRUSTED;
    *verdict = MAX(*verdict, UNTRUSTED);
    return *verdict == TRUSTED;
}

bool trusted_code_holds(struct trusted_code *trusted, const struct symbol *symbol, struct code_address last)
{
    bool holds = symbol && holds_symbol(trusted, symbol);
    for (guint i = trusted->baseline->symbol_name_count; i < trusted->count; i++) {
        if (functions_cover(trusted->names[i].functions, last)) {
            g_hash_table_add(trusted->baseline->met_names, trusted->names[i].list[0]);
            holds = true;
        }
    }
    return holds;
}
