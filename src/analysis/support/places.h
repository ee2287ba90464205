/* places.h: what results call a place in code. Use it from one thread at a time. The trace must outlive it,
 * and it owns the results. Their strings come from the traced program. */
#ifndef FURROW_ANALYSIS_SUPPORT_PLACES_H
#define FURROW_ANALYSIS_SUPPORT_PLACES_H

#include "symbols/sources.h"

/* Equal names are one pointer. */
struct code_name {
    const char *module;   /* Its base name, or "(generated)". */
    const char *function; /* Demangled. Where no symbol covers the address, the module's name in brackets. */
    bool has_symbol;
    uint64_t offset; /* From the symbol; without one, the address in the module's ELF file. */
};

struct places;

struct places *places_new(struct trace *trace);
void places_free(struct places *places); /* Accepts NULL. */

struct code_name places_name(struct places *places, struct code_address address);
/* Reading DWARF is slow, so ask only for what is shown. */
struct sources *places_sources(struct places *places);

#endif
