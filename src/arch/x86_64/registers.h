/* registers.h: the general registers, numbered as instructions encode them. A recipe uses the same numbers.
 * This is for code that runs or generates x86 instructions; a reader needs only the roles in model/block.h.
 *
 * The guest runtime includes this file, so it needs no C library. */
#ifndef FURROW_ARCH_X86_64_REGISTERS_H
#define FURROW_ARCH_X86_64_REGISTERS_H

#include "model/block.h"

// clang-format off
enum {
    REGISTER_RAX, REGISTER_RCX, REGISTER_RDX, REGISTER_RBX,
    REGISTER_RSP, REGISTER_RBP, REGISTER_RSI, REGISTER_RDI,
    REGISTER_R8,  REGISTER_R9,  REGISTER_R10, REGISTER_R11,
    REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15,
    REGISTER_FS = REGISTER_THREAD_POINTER, /* The segments' bases. */
    REGISTER_GS = REGISTER_SEGMENT_BASE,
};
// clang-format on

_Static_assert((int)REGISTER_RSP == (int)REGISTER_SP, "a recipe's stack pointer is rsp");

/* `name` is that of a general register in any size, such as "rax" or "R8D". False if it is none. */
bool x86_register_named(const char *name, uint8_t *number, uint8_t *size_bytes);

#endif
