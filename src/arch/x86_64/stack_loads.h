/* stack_loads.h: recognises the instructions that may change stacks, by their bytes. The translator, the
 * guest runtime and the readers all ask here, so they agree. */
#ifndef FURROW_ARCH_X86_64_STACK_LOADS_H
#define FURROW_ARCH_X86_64_STACK_LOADS_H

#include "arch/stack_load.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* As `stack_load`, `refine_stack_load` and `loads_foreign_sp` in `struct arch`. */
enum stack_load x86_stack_load(const uint8_t *code, size_t size_bytes);
enum stack_load x86_refine_stack_load(enum stack_load load, const uint8_t *next_code, size_t size_bytes);
bool x86_loads_foreign_sp(const uint8_t *code, size_t size_bytes);

#endif
