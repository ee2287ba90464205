/* dwarf_names.h: one name for the function that a DWARF entry describes, or is an inlined copy of.
 *
 * That is its linkage name where the DWARF has one. gcc writes none for what only one file sees: a static
 * function, a lambda, a private procedure. Those get a name that is put together as a demangler would write
 * it, such as `ns::put(char const*)`. Use it from one thread at a time. The DWARF must outlive it, and the
 * results last as long as the DWARF. */
#ifndef FURROW_SYMBOLS_DWARF_NAMES_H
#define FURROW_SYMBOLS_DWARF_NAMES_H

#include <elfutils/libdw.h>

struct dwarf_names;

struct dwarf_names *dwarf_names_new(void);
void dwarf_names_free(struct dwarf_names *names);

/* NULL if it has no name. */
const char *dwarf_names_of_function(struct dwarf_names *names, Dwarf_Die *die);
/* After that: if the name is a C++ function's without its class, namespace and parameters, returns what all
 * copies of the function in that unit have in common. Otherwise NULL. */
const void *dwarf_names_bare_origin(struct dwarf_names *names, Dwarf_Die *die);

#endif
