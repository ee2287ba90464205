/* inlined_arguments.h: where the arguments of an inlined copy are as it starts, as far as the DWARF says.
 * They are numbered as a call would pass them in integer registers. */
#ifndef FURROW_SYMBOLS_FUNCTIONS_INLINED_ARGUMENTS_H
#define FURROW_SYMBOLS_FUNCTIONS_INLINED_ARGUMENTS_H

#include "symbols/dwarf_units.h"

enum argument_form {
    ARGUMENT_ABSENT, /* The function has no such argument. */
    ARGUMENT_UNKNOWN,
    ARGUMENT_CONSTANT, /* `number` */
    ARGUMENT_ADDRESS,  /* `number` is an address in the ELF file. */
    ARGUMENT_REGISTER, /* What the register holds, plus `number`. */
};

struct inlined_argument {
    enum argument_form form;
    unsigned dwarf_register, size_bytes;
    int64_t number;
};

void inlined_arguments_find(const struct scope *copy, struct inlined_argument arguments[EVENT_ARGUMENTS]);

/* Compilers describe the rounds of an unrolled loop as one copy. Its parameter then takes several constants,
 * or several offsets from one register. */
bool inlined_arguments_show_unrolling(const struct scope *copy);

#endif
