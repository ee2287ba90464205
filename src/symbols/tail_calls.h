/* tail_calls.h: finds the functions that a call stack lacks because they left by a jump, as an optimised
 * `return malloc(size);` does. It reads the module's file on this machine, and finds nothing without it. */
#ifndef FURROW_SYMBOLS_TAIL_CALLS_H
#define FURROW_SYMBOLS_TAIL_CALLS_H

#include "symbols/locator.h"
#include "symbols/sources.h"

struct tail_search {
    struct locator *locator;
    struct sources *sources;
    /* Whether a function or PLT stub of the call's module is the one that was next seen running. */
    bool (*is_goal)(const struct symbol *function, const void *context);
    const void *context;
    GArray *jumps; /* Gets the code_address of each jump on a way there, innermost first. */
};

/* `call` is of a call instruction's last byte. Returns the function that it calls; NULL if it is indirect. */
const struct symbol *tail_calls_find(const struct tail_search *search, struct code_address call);

#endif
