/* bare_names.h: tells apart the inlined C++ functions that the DWARF gives no class, namespace or parameters.
 * Each is named after its first line that has code, as `get[at box.h:12]`. Use it from one thread at a time.
 */
#ifndef FURROW_SYMBOLS_BARE_NAMES_H
#define FURROW_SYMBOLS_BARE_NAMES_H

#include "symbols/dwarf_units.h"

struct bare_names;

struct bare_names *bare_names_new(Elf *elf); /* The file must outlive it. */
void bare_names_free(struct bare_names *names);

/* Notes a copy in the unit at hand. `origin` is the same for all copies of a function. */
void bare_names_add(struct bare_names *names, struct scope *copy, const void *origin);
bool bare_names_has_copies(const struct bare_names *names);
/* Ends the unit, and gives its copies their `distinct_name`. The spans are sorted. */
void bare_names_assign(struct bare_names *names, GArray *scopes, GArray *lines);

#endif
