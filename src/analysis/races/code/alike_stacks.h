/* alike_stacks.h: numbers call stacks so that a recursion has few numbers. Two stacks are *alike* if they
 * have the same innermost call, and the same set of calls. */
#ifndef FURROW_ANALYSIS_RACES_CODE_ALIKE_STACKS_H
#define FURROW_ANALYSIS_RACES_CODE_ALIKE_STACKS_H

#include "stacks/frames.h"

struct alike_stacks;

struct alike_stacks *alike_stacks_new(void);
void alike_stacks_free(struct alike_stacks *stacks);

/* From 1. */
uint32_t alike_stacks_number(struct alike_stacks *stacks, const struct call_frame *stack);

#endif
