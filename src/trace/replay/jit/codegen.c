#include "trace/replay/jit/codegen.h"

enum { FIRST_HOLDER = REGISTER_R8, NO_CELL = -1 };
enum { SHIFT_LEFT = 4, UNARY_NEGATE = 3 };

static void put_opcode(struct codegen *codegen, enum opcode opcode, unsigned target, unsigned index,
                       unsigned base)
{
    buffer_put_byte(codegen->out, (uint8_t)(0x48 | target >> 3 << 2 | index >> 3 << 1 | base >> 3));
    if (opcode > UINT8_MAX)
        buffer_put_byte(codegen->out, (uint8_t)(opcode >> 8));
    buffer_put_byte(codegen->out, (uint8_t)opcode);
}

void codegen_with_register(struct codegen *codegen, enum opcode opcode, unsigned target, unsigned source)
{
    put_opcode(codegen, opcode, target, 0, source);
    buffer_put_byte(codegen->out, (uint8_t)(0xc0 | target % 8 << 3 | source % 8));
}

void codegen_with_memory(struct codegen *codegen, enum opcode opcode, unsigned target, struct operand operand)
{
    bool has_base = operand.base != OPERAND_ABSENT, has_sib = !has_base || operand.index != OPERAND_ABSENT;
    bool is_near = has_base && operand.displacement == (int8_t)operand.displacement;
    unsigned base = has_base ? operand.base % 8 : REGISTER_RBP, mode = is_near ? 1 : has_base ? 2 : 0;
    put_opcode(codegen, opcode, target, operand.index, operand.base);
    buffer_put_byte(codegen->out, (uint8_t)(mode << 6 | target % 8 << 3 | (has_sib ? REGISTER_RSP : base)));
    if (has_sib)
        buffer_put_byte(codegen->out, (uint8_t)(operand.shift << 6 | operand.index % 8 << 3 | base));
    buffer_put(codegen->out, &operand.displacement, is_near ? 1 : 4);
}

void codegen_constant(struct codegen *codegen, unsigned target, uint64_t constant)
{
    put_opcode(codegen, X86_MOVE_IMMEDIATE + target % 8, 0, 0, target);
    buffer_put(codegen->out, &constant, sizeof constant);
}

static struct operand cell_at(unsigned cell)
{
    return cell < CELL_FIRST_VALUE    ? codegen_element(REGISTER_RDI, cell)
           : cell < CELL_FIRST_RESULT ? codegen_element(REGISTER_RSI, cell - CELL_FIRST_VALUE)
                                      : codegen_element(REGISTER_RCX, cell - CELL_FIRST_RESULT);
}

/* The register that holds the cell, or else the one that was used longest ago. */
static unsigned holder_for(struct codegen *codegen, int cell, bool *holds)
{
    unsigned best = 0;
    *holds = false;
    for (unsigned i = 0; i < CODEGEN_HOLDERS && !*holds; i++) {
        *holds = cell != NO_CELL && codegen->held[i] == cell;
        best = *holds || codegen->used[i] < codegen->used[best] ? i : best;
    }
    codegen->held[best] = cell;
    codegen->used[best] = ++codegen->clock;
    return FIRST_HOLDER + best;
}

static unsigned hold(struct codegen *codegen, unsigned cell)
{
    bool holds = false;
    unsigned holder = holder_for(codegen, (int)cell, &holds);
    if (!holds)
        codegen_with_memory(codegen, X86_LOAD, holder, cell_at(cell));
    return holder;
}

static unsigned hold_constant(struct codegen *codegen, uint64_t constant)
{
    bool holds = false;
    unsigned holder = holder_for(codegen, NO_CELL, &holds);
    codegen_constant(codegen, holder, constant);
    return holder;
}

unsigned codegen_sum(struct codegen *codegen, struct sum sum)
{
    if (sum.base == REGISTER_ZERO && sum.index == REGISTER_ZERO)
        return hold_constant(codegen, sum.constant);
    struct operand operand = {sum.base == REGISTER_ZERO ? OPERAND_ABSENT : hold(codegen, sum.base),
                              OPERAND_ABSENT, 0, 0};
    if (sum.index == REGISTER_ZERO && sum.constant == 0)
        return operand.base;
    if (sum.index != REGISTER_ZERO) {
        operand.index = hold(codegen, sum.index);
        operand.shift = sum.shift;
    }
    if (operand.shift > 3) {
        codegen_with_register(codegen, X86_LOAD, REGISTER_RAX, operand.index);
        codegen_with_register(codegen, X86_SHIFT, SHIFT_LEFT, REGISTER_RAX);
        buffer_put_byte(codegen->out, sum.shift);
        operand.index = REGISTER_RAX;
        operand.shift = 0;
    }
    bool is_narrow = (int64_t)sum.constant == (int32_t)sum.constant;
    operand.displacement = is_narrow ? (int32_t)sum.constant : 0;
    codegen_with_memory(codegen, X86_LEA, REGISTER_RAX, operand);
    if (!is_narrow)
        codegen_with_register(codegen, X86_ADD, REGISTER_RAX, hold_constant(codegen, sum.constant));
    return REGISTER_RAX;
}

static void put_calculation(struct codegen *codegen, const struct op *op)
{
    static const enum opcode opcodes[OP_CODES] = {[OP_SUBTRACT] = X86_ADD,
                                                  [OP_MULTIPLY] = X86_MULTIPLY,
                                                  [OP_AND] = X86_AND,
                                                  [OP_OR] = X86_OR,
                                                  [OP_XOR] = X86_XOR};
    unsigned sum = codegen_sum(codegen, (struct sum){(uint64_t)op->constant,
                                                     op->code == OP_ADD ? op->base : REGISTER_ZERO, op->index,
                                                     op->shift, 0});
    if (sum != REGISTER_RAX)
        codegen_with_register(codegen, X86_LOAD, REGISTER_RAX, sum);
    if (op->code == OP_SUBTRACT)
        codegen_with_register(codegen, X86_UNARY, UNARY_NEGATE, REGISTER_RAX);
    if (opcodes[op->code]) {
        codegen_with_register(codegen, opcodes[op->code], REGISTER_RAX, hold(codegen, op->base));
    } else if (op->code != OP_ADD) {
        uint8_t shrx[] = {0xc4, 0xc2, 0xfb, 0xf7,
                          0xc0 | hold(codegen, op->base) % 8}; /* rax = holder >> rax */
        buffer_put(codegen->out, shrx, sizeof shrx);
    }
    if (op->code == OP_SIGN_EXTEND)
        codegen_with_register(codegen,
                              op->size == 1   ? X86_EXTEND_8
                              : op->size == 2 ? X86_EXTEND_16
                                              : X86_EXTEND_32,
                              REGISTER_RAX, REGISTER_RAX);
    if (op->narrow)
        buffer_put(codegen->out, (uint8_t[]){X86_LOAD, 0xc0}, 2); /* mov eax, eax */
    codegen_with_memory(codegen, X86_STORE, REGISTER_RAX, cell_at(op->target));
}

/* Every sum is of the registers at the block's entry, so a result whose register is still needed waits. */
static void put_write_backs(struct codegen *codegen, const struct sum *sums, unsigned count)
{
    enum { FIRST_WAITING = CELL_COUNT - REGISTER_COUNT };
    uint32_t waiting = 0;
    for (unsigned i = 0; i < count; i++) {
        unsigned target = sums[i].target;
        for (unsigned k = i + 1; k < count; k++)
            waiting |= (uint32_t)(sums[k].base == target || sums[k].index == target) << target;
        codegen_with_memory(codegen, X86_STORE, codegen_sum(codegen, sums[i]),
                            waiting >> target & 1 ? codegen_element(REGISTER_RCX, FIRST_WAITING + target)
                                                  : cell_at(target));
    }
    for (; waiting; waiting &= waiting - 1) {
        unsigned target = (unsigned)__builtin_ctz(waiting);
        codegen_with_memory(codegen, X86_LOAD, REGISTER_RAX,
                            codegen_element(REGISTER_RCX, FIRST_WAITING + target));
        codegen_with_memory(codegen, X86_STORE, REGISTER_RAX, cell_at(target));
    }
}

bool codegen_can_write(const struct access_plan *plan)
{
    const struct edge_plan *edge = (const struct edge_plan *)plan->edges.bytes;
    bool possible = edge->access_count != NO_PLAN;
    for (unsigned i = 0; i < edge->calculation_count; i++)
        possible &= ((const struct op *)plan->calculations.bytes)[i].code != OP_PACK_BITS;
    return possible;
}

struct codegen codegen_start(struct buffer *out, const struct access_plan *plan)
{
    const struct edge_plan *edge = (const struct edge_plan *)plan->edges.bytes;
    struct codegen codegen = {out, {NO_CELL, NO_CELL, NO_CELL, NO_CELL}, {0}, 0};
    for (unsigned i = 0; i < edge->calculation_count; i++)
        put_calculation(&codegen, (const struct op *)plan->calculations.bytes + i);
    return codegen;
}

void codegen_finish(struct codegen *codegen, const struct access_plan *plan)
{
    const struct edge_plan *edge = (const struct edge_plan *)plan->edges.bytes;
    struct sum sums[REGISTER_COUNT];
    unsigned count = 0;
    for (; count < edge->write_back_count; count++)
        sums[count] = ((const struct sum *)plan->write_backs.bytes)[count];
    if (edge->sp_base != REGISTER_SP || edge->sp_constant)
        sums[count++] = (struct sum){edge->sp_constant, edge->sp_base, REGISTER_ZERO, 0, REGISTER_SP};
    put_write_backs(codegen, sums, count);
    buffer_put_byte(codegen->out, X86_RETURN);
}
