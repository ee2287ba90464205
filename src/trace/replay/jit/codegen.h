/* codegen.h: writes an edge's plan as x86-64 code, for routines. The code needs BMI2.
 *
 * It takes the registers at rdi, the record's values at rsi, and scratch cells at rcx. Each result is made in
 * rax, and r8 to r11 hold the cells that were used last. All other registers are the caller's. */
#ifndef FURROW_TRACE_REPLAY_JIT_CODEGEN_H
#define FURROW_TRACE_REPLAY_JIT_CODEGEN_H

#include "arch/x86_64/registers.h"
#include "trace/replay/plan/access_plan.h"

enum {
    CODEGEN_HOLDERS = 4,
    OPERAND_ABSENT = REGISTER_RSP, /* As a base or an index. */
};

/* All are of 64 bits. The target is the ModRM byte's register, but for STORE and ADD_TO_MEMORY. */
enum opcode {
    X86_ADD_TO_MEMORY = 0x01,
    X86_ADD = 0x03,
    X86_OR = 0x0b,
    X86_AND = 0x23,
    X86_SUBTRACT = 0x2b,
    X86_XOR = 0x33,
    X86_COMPARE = 0x3b,
    X86_EXTEND_32 = 0x63,
    X86_WITH_DOUBLE_WORD = 0x81,
    X86_WITH_BYTE = 0x83,
    X86_STORE = 0x89,
    X86_LOAD = 0x8b,
    X86_LEA = 0x8d,
    X86_MOVE_IMMEDIATE = 0xb8,
    X86_SHIFT = 0xc1,
    X86_RETURN = 0xc3,
    X86_TEST_BYTE = 0xf6,
    X86_UNARY = 0xf7,
    X86_STEP_OR_CALL = 0xff,
    X86_MULTIPLY = 0x0faf,
    X86_ZERO_EXTEND_16 = 0x0fb7,
    X86_EXTEND_8 = 0x0fbe,
    X86_EXTEND_16 = 0x0fbf,
};

struct operand {
    unsigned base, index, shift;
    int32_t displacement;
};

struct codegen {
    struct buffer *out;
    int held[CODEGEN_HOLDERS];
    unsigned used[CODEGEN_HOLDERS], clock;
};

/* Of a plan of one edge. */
bool codegen_can_write(const struct access_plan *plan);
/* Appends the plan's calculations; and then, its write-backs and a return. */
struct codegen codegen_start(struct buffer *out, const struct access_plan *plan);
void codegen_finish(struct codegen *codegen, const struct access_plan *plan);

/* Returns the register that has the sum, which must not be changed unless it is rax. */
unsigned codegen_sum(struct codegen *codegen, struct sum sum);

void codegen_with_register(struct codegen *codegen, enum opcode opcode, unsigned target, unsigned source);
void codegen_with_memory(struct codegen *codegen, enum opcode opcode, unsigned target,
                         struct operand operand);
void codegen_constant(struct codegen *codegen, unsigned target, uint64_t constant);

static inline struct operand codegen_element(unsigned array, unsigned number)
{
    return (struct operand){array, OPERAND_ABSENT, 0, (int32_t)(number * sizeof(uint64_t))};
}

/* The address of a plan's `number`th access. */
static inline struct sum planned_address(const struct access_group *groups, unsigned number)
{
    const struct access_group *group = &groups[number / GROUP_ACCESSES];
    unsigned i = number % GROUP_ACCESSES;
    return (struct sum){group->constant[i], group->base[i], group->index[i], group->shift[i], 0};
}

#endif
