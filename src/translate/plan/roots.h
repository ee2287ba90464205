/* roots.h: finds the values that are worth logging before an address needs them.
 *
 *     lea edx, [rdi+1] ; movzx eax, byte [rsi+rdx] ; lea edx, [rdi+2] ; movzx eax, byte [rsi+rdx]
 *
 * Logging rdx as it is needed takes two values, and logging rdi takes one. A root is a value that cannot be
 * replayed: a register at the block's entry, or the result of a load. An address logs the roots that it comes
 * from whenever that costs no more than logging its own register. */
#ifndef FURROW_TRANSLATE_PLAN_ROOTS_H
#define FURROW_TRANSLATE_PLAN_ROOTS_H

#include "translate/decode/decode.h"

/* Stores, for each instruction, the registers to log before it. `assumed` are known at the entry. If the
 * instructions are a loop, those that it only ever replays will be known from its second round on. */
void roots_choose(const struct decoded_instruction *instructions, unsigned count, uint16_t assumed,
                  bool is_loop, uint16_t *early);

#endif
