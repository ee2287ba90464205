/* names.h: matches the names that users type against symbols. Thread safe.
 *
 * A name may be mangled, demangled (with or without its parameters), or a glob of either. It also matches the
 * compiler's clones of the function (f.isra.0, f.constprop.1, f.part.0) and a numbered static (counter.3).
 * Template arguments, ABI tags and anonymous namespaces may be left out. `f` matches f.cold, but not f@plt.
 */
#ifndef FURROW_SYMBOLS_ELF_NAMES_H
#define FURROW_SYMBOLS_ELF_NAMES_H

#include "model/model.h"

struct name_pattern;

struct name_pattern *name_pattern_new(const char *text);
void name_pattern_free(struct name_pattern *pattern); /* Accepts NULL. */
bool name_pattern_matches(const struct name_pattern *pattern, const char *mangled);

/* Code that is not entered as a function: the f.cold that f jumps to. */
bool name_is_fragment(const char *mangled);

/* Collects the few names that are nearest to one that matched nothing. Use it from one thread at a time. */
struct nearest_names;

struct nearest_names *nearest_names_new(const char *text);
void nearest_names_offer(struct nearest_names *nearest, const char *mangled);
/* "compute, compute_sum, commute", or NULL if nothing was offered. Frees `nearest`; the caller frees this. */
char *nearest_names_finish(struct nearest_names *nearest);

#endif
