/* routine.c: each result is made in rax. r8 to r11 hold the cells that were used last. */
#include "trace/routine.h"

enum {
    FIRST_HOLDER = REGISTER_R8,
    HOLDERS = 4,
    NO_CELL = -1,
    ABSENT = REGISTER_RSP, /* As a base or an index. */
};

/* The target is the ModRM byte's register, but for STORE. */
enum opcode {
    X86_ADD = 0x03,
    X86_OR = 0x0b,
    X86_AND = 0x23,
    X86_XOR = 0x33,
    X86_EXTEND_32 = 0x63,
    X86_STORE = 0x89,
    X86_LOAD = 0x8b,
    X86_LEA = 0x8d,
    X86_MOVE_IMMEDIATE = 0xb8,
    X86_SHIFT = 0xc1,
    X86_RETURN = 0xc3,
    X86_UNARY = 0xf7,
    X86_MULTIPLY = 0x0faf,
    X86_EXTEND_8 = 0x0fbe,
    X86_EXTEND_16 = 0x0fbf,
};

enum { SHIFT_LEFT = 4, UNARY_NEGATE = 3 };

struct operand {
    unsigned base, index, shift;
    int32_t displacement;
};

struct coder {
    struct buffer *out;
    int held[HOLDERS];
    unsigned used[HOLDERS], clock;
};

static void put_opcode(struct coder *coder, enum opcode opcode, unsigned target, unsigned index,
                       unsigned base)
{
    buffer_put_byte(coder->out, (uint8_t)(0x48 | target >> 3 << 2 | index >> 3 << 1 | base >> 3));
    if (opcode > UINT8_MAX)
        buffer_put_byte(coder->out, (uint8_t)(opcode >> 8));
    buffer_put_byte(coder->out, (uint8_t)opcode);
}

static void with_register(struct coder *coder, enum opcode opcode, unsigned target, unsigned source)
{
    put_opcode(coder, opcode, target, 0, source);
    buffer_put_byte(coder->out, (uint8_t)(0xc0 | target % 8 << 3 | source % 8));
}

static void with_memory(struct coder *coder, enum opcode opcode, unsigned target, struct operand operand)
{
    bool has_base = operand.base != ABSENT, has_sib = !has_base || operand.index != ABSENT;
    bool is_near = has_base && operand.displacement == (int8_t)operand.displacement;
    unsigned base = has_base ? operand.base % 8 : REGISTER_RBP, mode = is_near ? 1 : has_base ? 2 : 0;
    put_opcode(coder, opcode, target, operand.index, operand.base);
    buffer_put_byte(coder->out, (uint8_t)(mode << 6 | target % 8 << 3 | (has_sib ? REGISTER_RSP : base)));
    if (has_sib)
        buffer_put_byte(coder->out, (uint8_t)(operand.shift << 6 | operand.index % 8 << 3 | base));
    buffer_put(coder->out, &operand.displacement, is_near ? 1 : 4);
}

static struct operand element(unsigned array, unsigned number)
{
    return (struct operand){array, ABSENT, 0, (int32_t)(number * sizeof(uint64_t))};
}

static struct operand cell_at(unsigned cell)
{
    return cell < CELL_FIRST_VALUE    ? element(REGISTER_RDI, cell)
           : cell < CELL_FIRST_RESULT ? element(REGISTER_RSI, cell - CELL_FIRST_VALUE)
                                      : element(REGISTER_RCX, cell - CELL_FIRST_RESULT);
}

/* The register that holds the cell, or else the one that was used longest ago. */
static unsigned holder_for(struct coder *coder, int cell, bool *holds)
{
    unsigned best = 0;
    *holds = false;
    for (unsigned i = 0; i < HOLDERS && !*holds; i++) {
        *holds = cell != NO_CELL && coder->held[i] == cell;
        best = *holds || coder->used[i] < coder->used[best] ? i : best;
    }
    coder->held[best] = cell;
    coder->used[best] = ++coder->clock;
    return FIRST_HOLDER + best;
}

static unsigned hold(struct coder *coder, unsigned cell)
{
    bool holds = false;
    unsigned holder = holder_for(coder, (int)cell, &holds);
    if (!holds)
        with_memory(coder, X86_LOAD, holder, cell_at(cell));
    return holder;
}

static unsigned hold_constant(struct coder *coder, uint64_t constant)
{
    bool holds = false;
    unsigned holder = holder_for(coder, NO_CELL, &holds);
    put_opcode(coder, X86_MOVE_IMMEDIATE + holder % 8, 0, 0, holder);
    buffer_put(coder->out, &constant, sizeof constant);
    return holder;
}

/* Returns the register that has the sum. */
static unsigned put_sum(struct coder *coder, struct sum sum)
{
    if (sum.base == REGISTER_ZERO && sum.index == REGISTER_ZERO)
        return hold_constant(coder, sum.constant);
    struct operand operand = {sum.base == REGISTER_ZERO ? ABSENT : hold(coder, sum.base), ABSENT, 0, 0};
    if (sum.index == REGISTER_ZERO && sum.constant == 0)
        return operand.base;
    if (sum.index != REGISTER_ZERO) {
        operand.index = hold(coder, sum.index);
        operand.shift = sum.shift;
    }
    if (operand.shift > 3) {
        with_register(coder, X86_LOAD, REGISTER_RAX, operand.index);
        with_register(coder, X86_SHIFT, SHIFT_LEFT, REGISTER_RAX);
        buffer_put_byte(coder->out, sum.shift);
        operand.index = REGISTER_RAX;
        operand.shift = 0;
    }
    bool is_narrow = (int64_t)sum.constant == (int32_t)sum.constant;
    operand.displacement = is_narrow ? (int32_t)sum.constant : 0;
    with_memory(coder, X86_LEA, REGISTER_RAX, operand);
    if (!is_narrow)
        with_register(coder, X86_ADD, REGISTER_RAX, hold_constant(coder, sum.constant));
    return REGISTER_RAX;
}

static void put_calculation(struct coder *coder, const struct op *op)
{
    static const enum opcode opcodes[OP_CODES] = {[OP_SUBTRACT] = X86_ADD,
                                                  [OP_MULTIPLY] = X86_MULTIPLY,
                                                  [OP_AND] = X86_AND,
                                                  [OP_OR] = X86_OR,
                                                  [OP_XOR] = X86_XOR};
    unsigned sum =
        put_sum(coder, (struct sum){(uint64_t)op->constant, op->code == OP_ADD ? op->base : REGISTER_ZERO,
                                    op->index, op->shift, 0});
    if (sum != REGISTER_RAX)
        with_register(coder, X86_LOAD, REGISTER_RAX, sum);
    if (op->code == OP_SUBTRACT)
        with_register(coder, X86_UNARY, UNARY_NEGATE, REGISTER_RAX);
    if (opcodes[op->code]) {
        with_register(coder, opcodes[op->code], REGISTER_RAX, hold(coder, op->base));
    } else if (op->code != OP_ADD) {
        uint8_t shrx[] = {0xc4, 0xc2, 0xfb, 0xf7, 0xc0 | hold(coder, op->base) % 8}; /* rax = holder >> rax */
        buffer_put(coder->out, shrx, sizeof shrx);
    }
    if (op->code == OP_SIGN_EXTEND)
        with_register(coder,
                      op->size == 1   ? X86_EXTEND_8
                      : op->size == 2 ? X86_EXTEND_16
                                      : X86_EXTEND_32,
                      REGISTER_RAX, REGISTER_RAX);
    if (op->narrow)
        buffer_put(coder->out, (uint8_t[]){X86_LOAD, 0xc0}, 2); /* mov eax, eax */
    with_memory(coder, X86_STORE, REGISTER_RAX, cell_at(op->target));
}

/* Every sum is of the registers at the block's entry, so a result whose register is still needed waits. */
static void put_write_backs(struct coder *coder, const struct sum *sums, unsigned count)
{
    enum { FIRST_WAITING = CELL_COUNT - REGISTER_COUNT };
    uint32_t waiting = 0;
    for (unsigned i = 0; i < count; i++) {
        unsigned target = sums[i].target;
        for (unsigned k = i + 1; k < count; k++)
            waiting |= (uint32_t)(sums[k].base == target || sums[k].index == target) << target;
        with_memory(coder, X86_STORE, put_sum(coder, sums[i]),
                    waiting >> target & 1 ? element(REGISTER_RCX, FIRST_WAITING + target) : cell_at(target));
    }
    for (; waiting; waiting &= waiting - 1) {
        unsigned target = (unsigned)__builtin_ctz(waiting);
        with_memory(coder, X86_LOAD, REGISTER_RAX, element(REGISTER_RCX, FIRST_WAITING + target));
        with_memory(coder, X86_STORE, REGISTER_RAX, cell_at(target));
    }
}

static void put_groups(struct buffer *out, const struct access_group *groups, unsigned count,
                       uint64_t block_pc)
{
    for (size_t left = routine_group_count(count); left-- > 0;) {
        struct fixed_group fixed = {0};
        for (size_t i = 0, done = left * FIXED_ACCESSES; i < FIXED_ACCESSES && done < count; i++, done++) {
            const struct access_group *group = &groups[done / GROUP_ACCESSES];
            fixed.pc_offset[i] = (int32_t)(group->pc[done % GROUP_ACCESSES] - block_pc);
            fixed.size[i] = (uint16_t)group->size[done % GROUP_ACCESSES];
            fixed.kind[i] = group->kind[done % GROUP_ACCESSES];
            fixed.instruction[i] = (uint8_t)group->instruction[done % GROUP_ACCESSES];
        }
        buffer_put(out, &fixed, sizeof fixed);
    }
}

bool routine_write(struct buffer *out, const struct access_plan *plan, uint64_t block_pc)
{
    const struct edge_plan *edge = (const struct edge_plan *)plan->edges.bytes;
    const struct op *calculations = (const struct op *)plan->calculations.bytes;
    const struct access_group *groups = (const struct access_group *)plan->groups.bytes;
    bool possible = edge->access_count != NO_PLAN;
    for (unsigned i = 0; i < edge->calculation_count; i++)
        possible &= calculations[i].code != OP_PACK_BITS;
    if (!possible)
        return false;

    put_groups(out, groups, edge->access_count, block_pc);
    struct coder coder = {out, {NO_CELL, NO_CELL, NO_CELL, NO_CELL}, {0}, 0};
    for (unsigned i = 0; i < edge->calculation_count; i++)
        put_calculation(&coder, &calculations[i]);
    for (unsigned done = 0; done < edge->access_count; done++) {
        const struct access_group *group = &groups[done / GROUP_ACCESSES];
        unsigned i = done % GROUP_ACCESSES;
        struct sum address = {group->constant[i], group->base[i], group->index[i], group->shift[i], 0};
        with_memory(&coder, X86_STORE, put_sum(&coder, address), element(REGISTER_RDX, done));
    }
    struct sum sums[REGISTER_COUNT];
    unsigned count = 0;
    for (; count < edge->write_back_count; count++)
        sums[count] = ((const struct sum *)plan->write_backs.bytes)[count];
    if (edge->rsp_base != REGISTER_RSP || edge->rsp_constant)
        sums[count++] = (struct sum){edge->rsp_constant, edge->rsp_base, REGISTER_ZERO, 0, REGISTER_RSP};
    put_write_backs(&coder, sums, count);
    buffer_put_byte(out, X86_RETURN);
    return true;
}
