/* names.h: matches the names that users type against symbols. Thread safe.
 *
 * A name may be mangled, demangled (with or without its parameters), or a glob of either. It also matches the
 * compiler's pieces of the function (see name_of_whole) and a numbered static (counter.3), but not f@plt.
 * Template arguments, ABI tags, anonymous namespaces, a Fortran module and the folders of a Go package may be
 * left out. */
#ifndef FURROW_SYMBOLS_ELF_NAMES_H
#define FURROW_SYMBOLS_ELF_NAMES_H

#include "symbols/elf/source_names.h"

struct name_pattern;

struct name_pattern *name_pattern_new(const char *text);
void name_pattern_free(struct name_pattern *pattern); /* Accepts NULL. */

enum name_fit {
    FIT_NONE,
    FIT_GLOB,
    FIT_SPELLING, /* Another way to write the name, or a shorter one. */
    FIT_EXACT,    /* The symbol, or the name that furrow prints for it. */
};

enum name_fit name_pattern_fit(const struct name_pattern *pattern, const char *mangled, unsigned dialect);
bool name_pattern_matches(const struct name_pattern *pattern, const char *mangled); /* With any fit. */

/* Collects the few names that are nearest to one that matched nothing. Use it from one thread at a time. */
struct nearest_names;

struct nearest_names *nearest_names_new(const char *text);
void nearest_names_offer(struct nearest_names *nearest, const char *mangled);
/* "compute, compute_sum, commute", or NULL if nothing was offered. Frees `nearest`; the caller frees this. */
char *nearest_names_finish(struct nearest_names *nearest);

#endif
