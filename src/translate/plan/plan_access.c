/* plan_access.c: the recipe for each way of addressing memory. */
#include "translate/plan/plan_private.h"

#include <glib.h>

/* base + (index << shift) + constant, in known registers. */
struct address_sum {
    uint8_t base, index, shift;
    int64_t constant;
};

static struct op *sum_op(struct plan *plan, enum op_code code, uint8_t target, struct address_sum sum)
{
    struct op *op = plan_op(plan, code, target, sum.base, sum.constant);
    op->index = sum.index;
    op->shift = sum.index == REGISTER_ZERO ? 0 : sum.shift;
    return op;
}

static struct address_sum only(uint8_t number)
{
    return (struct address_sum){.base = number, .index = REGISTER_ZERO};
}

static uint8_t evaluate(struct plan *plan, struct address_sum sum, bool narrow)
{
    uint8_t temp = plan_temp(plan);
    sum_op(plan, OP_ADD, temp, sum)->narrow = narrow;
    return temp;
}

static struct address_sum plus(struct plan *plan, struct address_sum sum, uint8_t number, uint8_t shift)
{
    if (sum.index != REGISTER_ZERO)
        sum = only(evaluate(plan, sum, false));
    sum.index = number;
    sum.shift = shift;
    return sum;
}

static struct address_sum derived_offset(struct plan *plan, const struct memory *memory)
{
    plan_require(plan, memory->base);
    plan_require(plan, memory->index);
    int64_t constant = memory->displacement + (memory->base == REGISTER_PC ? plan->pc_offset : 0);
    return (struct address_sum){memory->base, memory->index, memory->shift, constant};
}

static struct address_sum logged_offset(struct plan *plan, unsigned operand)
{
    return only(plan_capture(plan, CAPTURE_ADDRESS, operand, 1));
}

static struct address_sum offset_of(struct plan *plan, const struct decoded_instruction *instruction,
                                    unsigned operand)
{
    return plan->mode == ADDRESSES_PLAIN ? logged_offset(plan, operand)
                                         : derived_offset(plan, &instruction->memory[operand]);
}

/* From an offset in the operand's segment to an address. */
static struct address_sum linear(struct plan *plan, struct address_sum offset, const struct memory *memory)
{
    if (memory->narrow)
        offset = only(evaluate(plan, offset, true));
    if (memory->segment == REGISTER_ZERO)
        return offset;
    if (offset.base != REGISTER_ZERO)
        return plus(plan, offset, memory->segment, 0);
    offset.base = memory->segment;
    return offset;
}

static void add_access(struct plan *plan, struct address_sum address, unsigned kind, uint16_t size)
{
    struct op *op = sum_op(plan, OP_ACCESS, REGISTER_ZERO, address);
    op->kind = kind;
    op->size = size;
}

static void add_accesses(struct plan *plan, struct address_sum address, const struct memory *memory)
{
    for (unsigned kinds = memory->kinds; kinds; kinds &= kinds - 1)
        add_access(plan, address, __builtin_ctz(kinds), memory->size);
}

static unsigned first_kind(const struct memory *memory)
{
    return __builtin_ctz(memory->kinds);
}

/* Of two operands one is read, and comes first. */
static unsigned first_operand(const struct decoded_instruction *instruction)
{
    return instruction->memory_count == 2 && !(instruction->memory[0].kinds & 1 << ACCESS_READ);
}

static void plan_plain(struct plan *plan, const struct decoded_instruction *instruction)
{
    for (unsigned i = 0; i < instruction->memory_count; i++) {
        unsigned operand = i ^ first_operand(instruction);
        const struct memory *memory = &instruction->memory[operand];
        if (!memory->kinds)
            continue;
        add_accesses(plan, linear(plan, offset_of(plan, instruction, operand), memory), memory);
        if (plan->mode == ADDRESSES_BOTH) {
            struct address_sum logged = plus(plan, logged_offset(plan, operand), memory->segment, 0);
            uint8_t address = memory->segment == REGISTER_ZERO ? logged.base : evaluate(plan, logged, false);
            plan_op(plan, OP_CHECK, REGISTER_ZERO, address, 0);
        }
    }
}

/* How far the first pointer moved gives both the count and the direction. */
static void plan_repeat(struct plan *plan, const struct decoded_instruction *instruction)
{
    unsigned operand = first_operand(instruction);
    const struct memory *first = &instruction->memory[operand], *second = &instruction->memory[operand ^ 1];
    uint8_t second_address = REGISTER_ZERO;
    if (instruction->memory_count == 2)
        second_address =
            evaluate(plan, linear(plan, offset_of(plan, instruction, operand ^ 1), second), false);
    uint8_t before = plan_capture(plan, CAPTURE_REGISTER, first->base, 1);
    plan->after = true;
    uint8_t distance = plan_capture(plan, CAPTURE_REGISTER, first->base, 1);
    plan_op(plan, OP_SUBTRACT, distance, distance, 0)->index = before;
    if (first->narrow)
        plan_op(plan, OP_SIGN_EXTEND, distance, distance, 0)->size = 4;
    uint8_t first_address = evaluate(plan, linear(plan, only(before), first), false);
    struct op *op = plan_op(plan, OP_STRING, distance, first_address, 0);
    op->index = second_address;
    op->size = first->size;
    op->kind = first_kind(first);
    op->second_kind = instruction->memory_count == 2 ? first_kind(second) : ACCESS_FETCH;
}

/* The operand is the word that holds the bit: floor(bit / bits a word) words from the address. */
static void plan_bit_offset(struct plan *plan, const struct decoded_instruction *instruction)
{
    const struct memory *memory = &instruction->memory[0];
    struct address_sum offset = offset_of(plan, instruction, 0);
    plan_require(plan, instruction->source);
    uint8_t bit = instruction->source, bytes = plan_temp(plan);
    if (memory->size < 8) {
        plan_op(plan, OP_SIGN_EXTEND, bytes, bit, 0)->size = memory->size;
        bit = bytes;
    }
    /* An arithmetic shift by 3, as a logical one on a biased number. */
    plan_op(plan, OP_XOR, bytes, bit, INT64_MIN);
    plan_op(plan, OP_SHIFT_RIGHT, bytes, bytes, 3);
    plan_op(plan, OP_AND, bytes, bytes, -memory->size);
    offset.constant -= INT64_C(1) << 60;
    add_accesses(plan, linear(plan, plus(plan, offset, bytes, 0), memory), memory);
}

static void plan_table(struct plan *plan, const struct decoded_instruction *instruction)
{
    const struct memory *memory = &instruction->memory[0];
    struct address_sum offset = offset_of(plan, instruction, 0);
    plan_require(plan, REGISTER_RAX);
    uint8_t entry = plan_temp(plan);
    plan_op(plan, OP_AND, entry, REGISTER_RAX, UINT8_MAX);
    add_accesses(plan, linear(plan, plus(plan, offset, entry, 0), memory), memory);
}

static void plan_line(struct plan *plan, const struct decoded_instruction *instruction)
{
    const struct memory *memory = &instruction->memory[0];
    uint8_t line = evaluate(plan, offset_of(plan, instruction, 0), memory->narrow);
    plan_op(plan, OP_AND, line, line, -memory->size);
    add_accesses(plan, only(line), memory);
}

/* Pushes rbp, copies level - 1 frame pointers from below rbp, and pushes the new one. */
static void plan_enter(struct plan *plan, const struct decoded_instruction *instruction)
{
    int64_t level = instruction->immediate;
    uint16_t size = instruction->memory[0].size;
    if (level > 1)
        plan_require(plan, REGISTER_RBP);
    for (int64_t i = 1; i < level; i++)
        add_access(plan, (struct address_sum){REGISTER_RBP, REGISTER_ZERO, 0, -i * size}, ACCESS_READ, size);
    for (int64_t i = 1; i <= level + 1; i++)
        add_access(plan, (struct address_sum){REGISTER_RSP, REGISTER_ZERO, 0, -i * size}, ACCESS_WRITE, size);
}

static struct op *add_masked(struct plan *plan, const struct decoded_instruction *instruction, uint8_t mask,
                             struct address_sum address)
{
    struct op *op = sum_op(plan, OP_MASKED, mask, address);
    op->kind = first_kind(&instruction->memory[0]);
    op->size = instruction->vector.lane_bytes;
    op->lane_count = instruction->vector.lane_count;
    return op;
}

static void plan_masked(struct plan *plan, const struct decoded_instruction *instruction)
{
    const struct vector *vector = &instruction->vector;
    struct address_sum address = linear(plan, offset_of(plan, instruction, 0), &instruction->memory[0]);
    uint8_t mask = plan_capture(plan, CAPTURE_MASK, 0, 1), upper = plan_temp(plan);
    if (vector->mask_bits < 64)
        plan_op(plan, OP_AND, mask, mask, (int64_t)((UINT64_C(1) << vector->mask_bits) - 1));
    /* A broadcast needs a lane in memory if any of its copies is enabled. */
    for (unsigned bits = vector->mask_bits / 2; bits >= vector->lane_count; bits /= 2) {
        plan_op(plan, OP_SHIFT_RIGHT, upper, mask, bits);
        plan_op(plan, OP_OR, mask, mask, 0)->index = upper;
    }
    if (vector->packed)
        plan_op(plan, OP_PACK_BITS, mask, mask, 0);
    add_masked(plan, instruction, mask, address);
}

/* The instruction clears the mask bit of each lane that it has done, unless it only prefetches. */
static void plan_gather(struct plan *plan, const struct decoded_instruction *instruction)
{
    const struct vector *vector = &instruction->vector;
    const struct memory *memory = &instruction->memory[0];
    struct address_sum offset = derived_offset(plan, memory);
    unsigned index_bytes = vector->lane_count * vector->index_bytes;
    uint8_t indices = plan_capture(plan, CAPTURE_INDICES, 0, index_bytes / 8);
    uint8_t done = plan_capture(plan, CAPTURE_MASK, 0, 1);
    plan->after = true;
    uint8_t left = plan_capture(plan, CAPTURE_MASK, 0, 1);
    if (first_kind(memory) != ACCESS_PREFETCH)
        plan_op(plan, OP_XOR, done, done, 0)->index = left;
    for (unsigned lane = 0; lane < vector->lane_count; lane++) {
        plan->next_temp = left;
        offset.index = indices + lane * vector->index_bytes / 8;
        if (vector->index_bytes == 4) {
            uint8_t half = plan_temp(plan);
            plan_op(plan, OP_SIGN_EXTEND, half, offset.index, lane % 2 ? 32 : 0)->size = 4;
            offset.index = half;
        }
        struct op *op = add_masked(plan, instruction, done, linear(plan, offset, memory));
        op->size = memory->size;
        op->first_lane = lane;
        op->lane_count = 1;
    }
}

static void plan_xstate(struct plan *plan, const struct decoded_instruction *instruction)
{
    const struct memory *memory = &instruction->memory[0];
    uint8_t area = evaluate(plan, linear(plan, offset_of(plan, instruction, 0), memory), false);
    plan_require(plan, REGISTER_RAX);
    plan_require(plan, REGISTER_RDX);
    uint8_t low = evaluate(plan, only(REGISTER_RAX), true);
    uint8_t mask = evaluate(plan, (struct address_sum){low, REGISTER_RDX, 32, 0}, false);
    uint8_t layout = REGISTER_ZERO;
    if (instruction->addressing == ADDRESSING_XRSTOR) {
        layout = plan_capture(plan, CAPTURE_LAYOUT, 0, 1);
    } else if (instruction->addressing == ADDRESSING_XSAVE_COMPACT) {
        layout = plan_temp(plan);
        plan_op(plan, OP_OR, layout, mask, INT64_MIN);
    }
    struct op *op = plan_op(plan, OP_XSTATE, mask, area, 0);
    op->index = layout;
    op->kind = first_kind(memory);
}

void plan_accesses(struct plan *plan, const struct decoded_instruction *instruction)
{
    static void (*const planners[])(struct plan *, const struct decoded_instruction *) = {
        [ADDRESSING_PLAIN] = plan_plain,
        [ADDRESSING_REPEAT] = plan_repeat,
        [ADDRESSING_BIT_OFFSET] = plan_bit_offset,
        [ADDRESSING_TABLE] = plan_table,
        [ADDRESSING_LINE] = plan_line,
        [ADDRESSING_ENTER] = plan_enter,
        [ADDRESSING_MASKED] = plan_masked,
        [ADDRESSING_GATHER] = plan_gather,
        [ADDRESSING_XSAVE] = plan_xstate,
        [ADDRESSING_XSAVE_COMPACT] = plan_xstate,
        [ADDRESSING_XRSTOR] = plan_xstate,
    };
    g_assert(instruction->addressing < sizeof planners / sizeof *planners);
    planners[instruction->addressing](plan, instruction);
}
