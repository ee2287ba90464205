/* function_pattern.h: the code that a name or glob selects, a module at a time.
 *
 * Only the names that fit best count (see enum name_fit): where a function is called put(char*), that text is
 * no glob. A pattern remembers the best fit that it has seen, so show it all known modules before selecting
 * from any. A plain word such as `step` is exact within a module only: the C library's step does not hide
 * the program's step(int).
 *
 *     struct module_functions *functions = module_functions_of_file(module, symbols, count);
 *     struct function_code *code = function_code_new();
 *     if (function_pattern_select(pattern, functions, code))
 *         ... code->entries, code->inlined ...
 *
 * Use a pattern from one thread at a time. Addresses are as in the ELF file. */
#ifndef FURROW_SYMBOLS_FUNCTIONS_FUNCTION_PATTERN_H
#define FURROW_SYMBOLS_FUNCTIONS_FUNCTION_PATTERN_H

#include "symbols/functions/module_functions.h"

enum entry_kind {
    ENTRY_FUNCTION,       /* The function, or a clone of it that is called in its place. */
    ENTRY_PIECE,          /* One that a call may go on in: f.part.0, f._omp_fn.0, a coroutine's, a thunk. */
    ENTRY_INLINED,        /* Where the DWARF says that an inlined copy starts. */
    ENTRY_STUB,           /* Its PLT stub. */
    ENTRY_RESOLVER,       /* The symbol of an ifunc. That code is not the function's. */
    ENTRY_IMPLEMENTATION, /* What the resolver may return. Other ifuncs may return it too. */
};

struct function_entry {
    uint64_t address;
    enum entry_kind kind;
    const struct symbol *symbol; /* NULL if only the DWARF knows it; the ifunc for ENTRY_IMPLEMENTATION. */
};

struct function_code {
    GArray *entries; /* Of struct function_entry, in no order. Aliases repeat an address. */
    /* Of struct span, for spans_find. */
    GArray *bodies;  /* Out of line: once entered, the function lasts until its frame is gone. */
    GArray *inlined; /* The function lasts while these instructions, or the calls that they make, run. */
    GArray *hosts;   /* All the code of the functions that hold those copies. */
};

struct function_code *function_code_new(void);
void function_code_free(struct function_code *code); /* Accepts NULL. */

struct function_pattern;

struct function_pattern *function_pattern_new(const char *text);
void function_pattern_free(struct function_pattern *pattern); /* Accepts NULL. */

void function_pattern_show(struct function_pattern *pattern, struct module_functions *functions);
/* Shows the module, and adds to `code`. False if the pattern selects nothing in it. */
bool function_pattern_select(struct function_pattern *pattern, struct module_functions *functions,
                             struct function_code *code);

#endif
