/* disassembler.c: answers the questions of arch/disassembler.h with Zydis. Text is in Intel syntax. */
#include "arch/disassembler.h"

#include <Zydis/Zydis.h>
#include <glib.h>

#include "arch/x86_64/x86_64_private.h"

_Static_assert(MAX_LISTED_REGISTERS >= 2 * ZYDIS_MAX_OPERAND_COUNT, "a memory operand has two registers");

struct decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode(const uint8_t *code, size_t size_bytes, struct decoded *out)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size_bytes, &out->instruction, out->operands));
}

static struct instruction_outline outline(const uint8_t *code, size_t size_bytes, uint64_t pc)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, true);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size_bytes, &decoded)))
        decoded = (ZydisDecodedInstruction){.mnemonic = ZYDIS_MNEMONIC_NOP, .length = 1};

    ZydisInstructionCategory category = decoded.meta.category;
    ZydisMnemonic mnemonic = decoded.mnemonic;
    bool is_relative = decoded.raw.imm[0].is_relative;
    bool is_branch = category == ZYDIS_CATEGORY_COND_BR && is_relative && mnemonic != ZYDIS_MNEMONIC_XBEGIN;
    bool has_target = is_branch || (mnemonic == ZYDIS_MNEMONIC_JMP && is_relative);
    bool stops =
        category == ZYDIS_CATEGORY_RET || mnemonic == ZYDIS_MNEMONIC_JMP || mnemonic == ZYDIS_MNEMONIC_UD2;
    return (struct instruction_outline){
        .target = has_target ? pc + decoded.length + (uint64_t)decoded.raw.imm[0].value.s : 0,
        .operation = (uint16_t)mnemonic,
        .length = decoded.length,
        .is_branch = is_branch,
        .ends_block = is_branch || category == ZYDIS_CATEGORY_CALL || stops,
        .falls_through = !stops,
        .is_padding = mnemonic == ZYDIS_MNEMONIC_NOP || mnemonic == ZYDIS_MNEMONIC_INT3,
    };
}

static void *new_formatter(void *storage)
{
    ZydisFormatter *formatter = storage;
    ZydisFormatterInit(formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED);
    return formatter;
}

static bool format(const uint8_t *code, size_t size_bytes, uint64_t pc, struct instruction_text *out)
{
    static ZydisFormatter storage;
    static GOnce once = G_ONCE_INIT;
    const ZydisFormatter *formatter = g_once(&once, new_formatter, &storage);
    struct decoded decoded;
    if (!decode(code, size_bytes, &decoded) ||
        !ZYAN_SUCCESS(ZydisFormatterFormatInstruction(formatter, &decoded.instruction, decoded.operands,
                                                      decoded.instruction.operand_count_visible, out->text,
                                                      sizeof out->text, pc, NULL)))
        return false;
    ZyanU64 target = 0;
    out->has_target =
        decoded.instruction.operand_count_visible > 0 &&
        decoded.operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
        ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&decoded.instruction, decoded.operands, pc, &target));
    out->target = target;
    return true;
}

static ZydisRegister whole_register(ZydisRegister name)
{
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
}

static void list_register(struct register_list *list, ZydisRegister name)
{
    enum register_class class;
    switch (ZydisRegisterGetClass(name)) {
    case ZYDIS_REGCLASS_GPR8:
    case ZYDIS_REGCLASS_GPR16:
    case ZYDIS_REGCLASS_GPR32:
    case ZYDIS_REGCLASS_GPR64:
        class = CLASS_GENERAL;
        name = whole_register(name);
        break;
    case ZYDIS_REGCLASS_XMM:
    case ZYDIS_REGCLASS_YMM:
    case ZYDIS_REGCLASS_ZMM:
        class = CLASS_VECTOR;
        break;
    case ZYDIS_REGCLASS_MASK:
        class = CLASS_MASK;
        break;
    case ZYDIS_REGCLASS_X87:
    case ZYDIS_REGCLASS_MMX:
        class = CLASS_FLOAT_STACK;
        break;
    case ZYDIS_REGCLASS_FLAGS:
        class = CLASS_FLAGS;
        break;
    default:
        return;
    }
    list->all[list->count++] =
        (struct listed_register){class, class == CLASS_FLAGS ? 0 : (uint8_t)ZydisRegisterGetId(name)};
}

static void list_registers(const uint8_t *code, size_t size_bytes, struct register_list *written,
                           struct register_list *read)
{
    struct decoded decoded;
    written->count = read->count = 0;
    if (!decode(code, size_bytes, &decoded) || decoded.instruction.mnemonic == ZYDIS_MNEMONIC_NOP)
        return;
    for (unsigned i = 0; i < decoded.instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded.operands[i];
        bool is_unused_mask =
            operand->encoding == ZYDIS_OPERAND_ENCODING_MASK && operand->reg.value == ZYDIS_REGISTER_K0;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            list_register(read, operand->mem.base);
            list_register(read, operand->mem.index);
        } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && !is_unused_mask) {
            if (operand->actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE))
                list_register(read, operand->reg.value);
            if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
                list_register(written, operand->reg.value);
        }
    }
}

static unsigned argument_bit(ZydisRegister name)
{
    name = whole_register(name);
    return (name == ZYDIS_REGISTER_RDI) | (name == ZYDIS_REGISTER_RSI) << 1;
}

static struct argument_use argument_use(const uint8_t *code, size_t size_bytes)
{
    struct decoded decoded;
    struct argument_use use = {0};
    for (unsigned i = decode(code, size_bytes, &decoded) ? decoded.instruction.operand_count : 0; i-- > 0;) {
        const ZydisDecodedOperand *operand = &decoded.operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            use.changed |= argument_bit(operand->reg.value);
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !operand->mem.disp.value && !operand->mem.index)
            use.dereferenced |= argument_bit(operand->mem.base);
    }
    return use;
}

static bool may_search(const uint8_t *code, size_t size_bytes)
{
    static const char *const patterns[] = {"*pcmp*", "*pmin*", "*ptest*", "*pmovmskb", "*pshufb", "*palignr"};
    struct decoded decoded;
    if (!decode(code, size_bytes, &decoded))
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++) {
        if (g_pattern_match_simple(patterns[i], ZydisMnemonicGetString(decoded.instruction.mnemonic)))
            return true;
    }
    return false;
}

const struct disassembler disassembler_x86_64 = {
    outline,
    format,
    list_registers,
    argument_use,
    may_search,
    x86_data_step,
    /* rdi, rsi, rdx, rcx, r8, r9; rax; rbp; and rbx, rsp, rbp and r12 to r15. */
    {.arguments = {7, 6, 2, 1, 8, 9}, .result = 0, .frame_pointer = 5, .preserved = 0xf038}};
