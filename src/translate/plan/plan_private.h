/* plan_private.h: what the files of the planner share. */
#ifndef FURROW_TRANSLATE_PLAN_PLAN_PRIVATE_H
#define FURROW_TRANSLATE_PLAN_PLAN_PRIVATE_H

#include "translate/plan/plan.h"

/* Appends an operation of the current instruction; its index is REGISTER_ZERO. */
struct op *plan_op(struct plan *plan, enum op_code code, uint8_t target, uint8_t base, int64_t constant);

/* A register that is free until the next instruction. */
uint8_t plan_temp(struct plan *plan);

/* Logs `count` values into as many new temporaries, and returns the first. */
uint8_t plan_capture(struct plan *plan, enum capture_kind kind, uint8_t operand, unsigned count);

/* Makes a register known, by logging it if need be. */
void plan_require(struct plan *plan, uint8_t number);

/* Plans the instruction's accesses. */
void plan_accesses(struct plan *plan, const struct decoded_instruction *instruction);

#endif
