/* recipe.h: what the operations of block.h mean, and which blocks are well formed. */
#ifndef FURROW_MODEL_RECIPE_H
#define FURROW_MODEL_RECIPE_H

#include "base/error.h"
#include "model/block.h"
#include "model/model.h"

/* No OP_STRING moves further than this. */
#define STRING_MAX_BYTES (UINT64_C(1) << 40)

/* Whether the block is well formed. The rest of this file takes only operations of well-formed blocks. */
bool block_check(const struct block *block, GError **error);

static inline uint64_t instruction_pc(const struct block *block, unsigned index)
{
    return block->pc + (uint64_t)(int64_t)block->instructions[index].pc_offset;
}

static inline const uint8_t *instruction_code(const struct block *block, unsigned index)
{
    return block->code + block->instructions[index].code_offset;
}

/* Whether an instruction that is not the last of its record transferred control. */
static inline bool block_transfers(const struct block *block, unsigned index)
{
    const struct instruction *instruction = &block->instructions[index];
    if (instruction->transfer == TRANSFER_BRANCH)
        return instruction[1].pc_offset != (int64_t)instruction->pc_offset + instruction->length;
    return instruction->transfer != TRANSFER_NONE && instruction->transfer != TRANSFER_SYSCALL;
}

static inline bool op_writes_register(const struct op *op)
{
    return op->code < OP_ACCESS;
}

static inline bool op_makes_accesses(const struct op *op)
{
    return op->code >= OP_ACCESS && op->code <= OP_XSTATE;
}

/* Whether the number of its accesses depends on values. */
static inline bool op_varies(const struct op *op)
{
    return op->code == OP_STRING || op->code == OP_MASKED;
}

/* Sets of registers whose contents follow from the record alone start as this. */
enum { SELF_EVIDENT = 1U << REGISTER_ZERO | 1U << REGISTER_PC };

static inline bool op_reads_only(const struct op *op, uint32_t registers)
{
    return registers >> op->base & registers >> op->index & 1;
}

/* The set after the operation. */
static inline uint32_t op_keep_evident(const struct op *op, uint32_t evident)
{
    uint32_t target = op_writes_register(op) ? 1U << op->target : 0;
    return op->code == OP_LOAD || op_reads_only(op, evident) ? evident | target : evident & ~target;
}

static inline uint64_t op_operand(const struct op *op, const uint64_t *registers)
{
    return (registers[op->index] << op->shift) + (uint64_t)op->constant;
}

static inline uint64_t op_address(const struct op *op, const uint64_t *registers)
{
    return registers[op->base] + op_operand(op, registers);
}

static inline uint64_t op_low_bits(unsigned count)
{
    return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

static inline uint64_t op_sign_extend(uint64_t value, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return ((value & op_low_bits(bits)) ^ sign) - sign;
}

static inline uint64_t op_compute(const struct op *op, uint64_t base, uint64_t operand)
{
    switch (op->code) {
    case OP_ADD:
        return base + operand;
    case OP_SUBTRACT:
        return base - operand;
    case OP_MULTIPLY:
        return base * operand;
    case OP_AND:
        return base & operand;
    case OP_OR:
        return base | operand;
    case OP_XOR:
        return base ^ operand;
    case OP_SHIFT_RIGHT:
        return base >> (operand & 63);
    case OP_SIGN_EXTEND:
        return op_sign_extend(base >> (operand & 63), op->size * 8U);
    default: /* OP_PACK_BITS */
        return op_low_bits((unsigned)__builtin_popcountll(base));
    }
}

static inline uint64_t op_cut(const struct op *op, uint64_t value)
{
    return op->narrow ? (uint32_t)value : value;
}

/* What an operation that writes a register, other than OP_LOAD, would write. */
static inline uint64_t op_result(const struct op *op, const uint64_t *registers)
{
    return op_cut(op, op_compute(op, registers[op->base], op_operand(op, registers)));
}

/* Runs an operation that writes a register, and ignores any other. OP_LOAD advances `*values`. */
static inline void op_run(const struct op *op, uint64_t *registers, const uint64_t **values)
{
    if (op->code == OP_LOAD)
        registers[op->target] = op_cut(op, *(*values)++);
    else if (op_writes_register(op))
        registers[op->target] = op_result(op, registers);
}

/* Adds the number of accesses that `op` makes to `counts`, by kind. False if a string is too long. */
bool op_count_accesses(const struct op *op, const uint64_t *registers, uint64_t counts[ACCESS_KINDS]);

struct access {
    uint64_t address;
    uint32_t size;
    enum access_kind kind;
};

/* The accesses of one operation that are still to come. All zeros has none. */
struct expansion {
    const struct op *op;
    uint64_t left; /* Their number; for OP_MASKED, the enabled lanes. */
    uint64_t address[2], stride;
    uint32_t size;
    bool second; /* The next is a string element's second. */
};

/* The size of an OP_XSTATE depends on the architecture, and is left to arch_start_expansion. */
void expansion_start(struct expansion *expansion, const struct op *op, const uint64_t *registers);
bool expansion_next(struct expansion *expansion, struct access *access);

#endif
