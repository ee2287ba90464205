/* module_functions.h: which function of the source each symbol and inlined copy of a module belongs to. What
 * needs the module's code or DWARF is read when first asked for. Use it from one thread at a time. It owns
 * the results. */
#ifndef FURROW_SYMBOLS_FUNCTIONS_MODULE_FUNCTIONS_H
#define FURROW_SYMBOLS_FUNCTIONS_MODULE_FUNCTIONS_H

#include "symbols/sources.h"

/* A function that the resolver of an ifunc may return. */
struct implementation {
    struct span span;
    const struct symbol *ifunc;
};

struct module_functions;

/* The arguments must outlive the result. The second form needs no trace, and reads `module->path`. */
struct module_functions *module_functions_of_trace(struct trace *trace, struct sources *sources,
                                                   uint32_t module);
struct module_functions *module_functions_of_file(const struct module *module, const struct symbol *symbols,
                                                  size_t count);
void module_functions_free(struct module_functions *functions); /* Accepts NULL. */

const struct symbol *module_functions_symbols(const struct module_functions *functions, size_t *count);
unsigned module_functions_dialect(const struct module_functions *functions);
/* False for generated code, the C library and the loader. What those two inline counts as its caller, so that
 * results do not depend on whether their debug files are installed, and nobody waits for those to be read. */
bool module_functions_has_scopes(const struct module_functions *functions);
/* For spans_find: of struct scope_range, and of struct implementation. */
GArray *module_functions_scopes(struct module_functions *functions);
GArray *module_functions_implementations(struct module_functions *functions);

/* The name to give name_of_function or a pattern for a symbol. It is the symbol's own, unless that does not
 * tell its function: clang's .omp_outlined., gfortran's MAIN__, or an ifunc, whose symbol lies at its
 * resolver. */
const char *module_functions_of_symbol(struct module_functions *functions, const struct symbol *symbol);
/* The same for what the DWARF calls an inlined copy. NULL if that is only a part of the function around it.
 */
const char *module_functions_of_inlined(struct module_functions *functions, const char *name);
/* The printed names of the other functions that have this very code: its aliases, and what a compiler or
 * linker folded into it. Nothing tells their calls apart. "b", "b, c and 2 more", or NULL; the caller frees
 * it. */
char *module_functions_twins(const struct module_functions *functions, const struct symbol *symbol);

#endif
