#include "analysis/support/places.h"

#include "symbols/locator.h"

#include <stdio.h>
#include <string.h>

struct places {
    struct locator *locator;
    struct sources *sources;
    GStringChunk *strings;
    GHashTable *demangled; /* By symbol. */
};

struct places *places_new(struct trace *trace)
{
    struct places *places = g_new(struct places, 1);
    *places = (struct places){locator_new(trace), sources_new(trace), g_string_chunk_new(BUFSIZ),
                              g_hash_table_new(NULL, NULL)};
    return places;
}

void places_free(struct places *places)
{
    if (!places)
        return;
    locator_free(places->locator);
    sources_free(places->sources);
    g_string_chunk_free(places->strings);
    g_hash_table_destroy(places->demangled);
    g_free(places);
}

static const char *function_name(struct places *places, const struct symbol *symbol)
{
    char *name = g_hash_table_lookup(places->demangled, symbol);
    if (!name) {
        g_autofree char *demangled = symbol_demangle(symbol);
        name = g_string_chunk_insert_const(places->strings, demangled);
        g_hash_table_insert(places->demangled, (void *)symbol, name);
    }
    return name;
}

struct code_name places_name(struct places *places, struct code_address address)
{
    struct place place = locator_address(places->locator, address);
    const char *path = place.module ? place.module->path : "(generated)", *slash = strrchr(path, '/');
    struct code_name name = {.module = g_string_chunk_insert_const(places->strings, slash ? slash + 1 : path),
                             .has_symbol = place.symbol,
                             .offset = place.offset};
    g_autofree char *bracketed = place.symbol || !place.module ? NULL : g_strdup_printf("(%s)", name.module);
    name.function = place.symbol ? function_name(places, place.symbol)
                                 : g_string_chunk_insert_const(places->strings, bracketed ? bracketed : path);
    return name;
}

struct sources *places_sources(struct places *places)
{
    return places->sources;
}
