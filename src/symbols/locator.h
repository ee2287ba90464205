/* locator.h: names the addresses in a trace, from the symbols that the trace itself holds. Use a locator from
 * one thread at a time. The trace must outlive it, and owns the results. With a live trace, use it from the
 * thread that advances the trace; a place's `module` is then valid only until the next trace_advance. */
#ifndef FURROW_SYMBOLS_LOCATOR_H
#define FURROW_SYMBOLS_LOCATOR_H

#include "trace/read/trace.h"

struct place {
    const struct module *module; /* NULL for generated code, the heap and stacks. */
    const struct symbol *symbol; /* NULL if none covers the address. */
    uint64_t offset;             /* From the symbol; without one, the address in the module's ELF file. */
};

struct locator;

struct locator *locator_new(struct trace *trace);
void locator_free(struct locator *locator); /* Accepts NULL. */

/* `pc` is that of an instruction of `block`. */
struct place locator_code(struct locator *locator, const struct block *block, uint64_t pc);
struct place locator_address(struct locator *locator, struct code_address address);
/* Goes by the modules that `image` had loaded at that time. */
struct place locator_data(struct locator *locator, uint32_t image, uint64_t time_ns, uint64_t address);
/* Goes by the first module that was there at that time or later. */
struct place locator_data_from(struct locator *locator, uint32_t image, uint64_t time_ns, uint64_t address);

/* NULL if none of the sorted symbols covers the address. */
const struct symbol *symbol_covering(const struct symbol *symbols, size_t count, uint64_t address);

/* Its name_demangle. Functions are named by symbols/functions instead. Free it with g_free. */
char *symbol_demangle(const struct symbol *symbol);

/* Whether that function of Go's runtime makes a call for its caller on the thread's own stack. */
bool name_borrows_stack(const char *name);

#endif
