/* inlined_passes.h: whether a pass of an inlined copy's first instruction stands for one call. */
#ifndef FURROW_RECORD_HOOKS_INLINED_PASSES_H
#define FURROW_RECORD_HOOKS_INLINED_PASSES_H

#include "symbols/dwarf_units.h"

/* False if the copy starts with a loop, or if its work can be reached without passing its start, as after a
 * loop was unrolled, peeled or vectorised. `spans` are the struct scope_span of the copy's unit. */
bool inlined_passes_are_calls(const struct module_file *file, const GArray *spans, const struct scope *copy);

#endif
