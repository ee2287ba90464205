/* registers.h: the general registers, numbered as instructions encode them. A recipe uses the same numbers. This
 * is for code that runs or generates x86 instructions; a reader needs only the roles in model/block.h.
 *
 * The guest runtime includes this file, so it needs no C library. */
#ifndef FURROW_ARCH_X86_64_REGISTERS_H
#define FURROW_ARCH_X86_64_REGISTERS_H

#include "model/block.h"

/* `name` is that of a general register in any size, such as "rax" or "R8D". False if it is none. */
bool x86_register_named(const char *name, uint8_t *number, uint8_t *size_bytes);

#endif
