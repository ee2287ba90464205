/* decode_effect.c: simple arithmetic as recipe operations, so that a reader can replay it and its result
 * need not be logged. Only instructions that write all of one register, from registers and constants. */
#include "translate/decode/decode_private.h"

static bool is_whole_register(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value >= ZYDIS_REGISTER_EAX &&
           operand->reg.value <= ZYDIS_REGISTER_R15;
}

static struct op *add_effect(const struct raw_instruction *raw, enum op_code code, uint8_t base,
                             int64_t constant, struct decoded_instruction *out)
{
    struct op *op = &out->effect[out->effect_count++];
    *op = (struct op){.code = code,
                      .target = general_register(raw->operands[0].reg.value),
                      .base = base,
                      .index = REGISTER_ZERO,
                      .constant = constant,
                      .narrow = raw->operands[0].size == 32};
    return op;
}

/* target = base `code` source, where the source is a register or an immediate. */
static void add_binary(const struct raw_instruction *raw, enum op_code code, uint8_t base,
                       const ZydisDecodedOperand *source, struct decoded_instruction *out)
{
    if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        add_effect(raw, code, base, source->imm.value.s, out);
    else if (is_whole_register(source))
        add_effect(raw, code, base, 0, out)->index = general_register(source->reg.value);
}

static void add_extension(const struct raw_instruction *raw, bool is_signed, struct decoded_instruction *out)
{
    const ZydisDecodedOperand *source = &raw->operands[1];
    if (source->type != ZYDIS_OPERAND_TYPE_REGISTER || is_high_byte(source->reg.value))
        return;
    uint8_t base = general_register(source->reg.value);
    if (is_signed)
        add_effect(raw, OP_SIGN_EXTEND, base, 0, out)->size = source->size / 8;
    else
        add_effect(raw, OP_AND, base, (INT64_C(1) << source->size) - 1, out);
}

static void add_shift(const struct raw_instruction *raw, uint8_t target, struct decoded_instruction *out)
{
    if (raw->operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return;
    bool narrow = raw->operands[0].size == 32;
    uint8_t count = raw->operands[1].imm.value.u & (narrow ? 31 : 63);
    if (count == 0)
        return;
    if (raw->info.mnemonic == ZYDIS_MNEMONIC_SHL) {
        struct op *op = add_effect(raw, OP_ADD, REGISTER_ZERO, 0, out);
        op->index = target;
        op->shift = count;
    } else if (raw->info.mnemonic == ZYDIS_MNEMONIC_SHR) {
        if (narrow)
            add_effect(raw, OP_ADD, target, 0, out);
        add_effect(raw, OP_SHIFT_RIGHT, target, count, out);
    } else if (narrow) {
        struct op *widen = add_effect(raw, OP_SIGN_EXTEND, target, 0, out);
        widen->size = 4;
        widen->narrow = false;
        add_effect(raw, OP_SHIFT_RIGHT, target, count, out);
    }
}

static void add_lea(const struct raw_instruction *raw, struct decoded_instruction *out)
{
    struct memory address = decode_address(raw, &raw->operands[1]);
    struct op *op = add_effect(raw, OP_ADD, address.base, address.displacement, out);
    op->index = address.index;
    op->shift = address.index == REGISTER_ZERO ? 0 : address.shift;
    op->narrow |= address.narrow;
}

void decode_effect(const struct raw_instruction *raw, struct decoded_instruction *out)
{
    if (!is_whole_register(&raw->operands[0]))
        return;
    const ZydisDecodedOperand *source = &raw->operands[1];
    uint8_t target = general_register(raw->operands[0].reg.value);
    bool with_itself = raw->info.operand_count > 1 && source->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                       source->reg.value == raw->operands[0].reg.value;
    switch (raw->info.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
        if (is_whole_register(source))
            add_effect(raw, OP_ADD, general_register(source->reg.value), 0, out);
        else
            add_binary(raw, OP_ADD, REGISTER_ZERO, source, out);
        break;
    case ZYDIS_MNEMONIC_LEA:
        add_lea(raw, out);
        break;
    case ZYDIS_MNEMONIC_ADD:
        add_binary(raw, OP_ADD, target, source, out);
        break;
    case ZYDIS_MNEMONIC_SUB:
        if (with_itself)
            add_effect(raw, OP_ADD, REGISTER_ZERO, 0, out);
        else if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            add_effect(raw, OP_ADD, target, -source->imm.value.s, out);
        else
            add_binary(raw, OP_SUBTRACT, target, source, out);
        break;
    case ZYDIS_MNEMONIC_XOR:
        if (with_itself)
            add_effect(raw, OP_ADD, REGISTER_ZERO, 0, out);
        else
            add_binary(raw, OP_XOR, target, source, out);
        break;
    case ZYDIS_MNEMONIC_AND:
        add_binary(raw, OP_AND, target, source, out);
        break;
    case ZYDIS_MNEMONIC_OR:
        add_binary(raw, OP_OR, target, source, out);
        break;
    case ZYDIS_MNEMONIC_INC:
        add_effect(raw, OP_ADD, target, 1, out);
        break;
    case ZYDIS_MNEMONIC_DEC:
        add_effect(raw, OP_ADD, target, -1, out);
        break;
    case ZYDIS_MNEMONIC_NOT:
        add_effect(raw, OP_XOR, target, -1, out);
        break;
    case ZYDIS_MNEMONIC_NEG:
        add_binary(raw, OP_SUBTRACT, REGISTER_ZERO, &raw->operands[0], out);
        break;
    case ZYDIS_MNEMONIC_IMUL:
        if (raw->info.operand_count_visible == 2)
            add_binary(raw, OP_MULTIPLY, target, source, out);
        else if (raw->info.operand_count_visible == 3 && is_whole_register(source))
            add_binary(raw, OP_MULTIPLY, general_register(source->reg.value), &raw->operands[2], out);
        break;
    case ZYDIS_MNEMONIC_SHL:
    case ZYDIS_MNEMONIC_SHR:
    case ZYDIS_MNEMONIC_SAR:
        add_shift(raw, target, out);
        break;
    case ZYDIS_MNEMONIC_MOVZX:
        add_extension(raw, false, out);
        break;
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CDQE:
    case ZYDIS_MNEMONIC_CWDE:
        add_extension(raw, true, out);
        break;
    default:
        break;
    }
}
