/* view_calls.h: the system calls that make, move and end views. */
#ifndef FURROW_ARCH_X86_64_VIEW_CALLS_H
#define FURROW_ARCH_X86_64_VIEW_CALLS_H

#include "model/view_change.h"

/* As `view_changes` in `struct arch`. The guest runtime calls it by this name. */
unsigned view_changes_of_call(uint64_t number, const uint64_t *arguments, uint64_t result,
                              struct view_change changes[MAX_VIEW_CHANGES]);

#endif
