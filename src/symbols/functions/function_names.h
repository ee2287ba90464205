/* function_names.h: the functions that an instruction of a trace lies in. Every name given here selects that
 * function, as a pattern of function_pattern.h.
 *
 * A look-up costs a few binary searches, so keep its result for each block or instruction. Use it from one
 * thread at a time. The trace and the sources must outlive it, and it owns the results. */
#ifndef FURROW_SYMBOLS_FUNCTIONS_FUNCTION_NAMES_H
#define FURROW_SYMBOLS_FUNCTIONS_FUNCTION_NAMES_H

#include "symbols/sources.h"

enum { MAX_FUNCTION_FRAMES = 64 };

struct function_frame {
    const char *name;         /* To print; equal names are one pointer. NULL if it is not known. */
    const char *mangled;      /* For name_pattern_matches; NULL if `name` is. */
    struct source_line place; /* In that function. */
};

struct function_names;

struct function_names *function_names_new(struct trace *trace, struct sources *sources);
void function_names_free(struct function_names *names); /* Accepts NULL. */

/* The inlined functions, innermost first, and then the one that was called. Returns how many: at least 1. */
size_t function_names_frames(struct function_names *names, struct code_address address,
                             struct function_frame frames[MAX_FUNCTION_FRAMES]);
/* The name of the first of those frames. The instruction counts for that function. */
const char *function_names_innermost(struct function_names *names, struct code_address address);
/* The name of the last. */
const char *function_names_called(struct function_names *names, struct code_address address);
/* What goes before an offset from the symbol of that module: its function's name, unless it is a global or a
 * piece such as f.cold. */
const char *function_names_symbol(struct function_names *names, uint32_t module, const struct symbol *symbol);
/* The innermost name, if that of the symbol does not tell it; else NULL. */
const char *function_names_hidden(struct function_names *names, struct code_address address);
/* The module_functions_twins of the function that was called, or NULL. */
const char *function_names_twins(struct function_names *names, struct code_address address);

#endif
