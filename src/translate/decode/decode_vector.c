/* decode_vector.c: memory operands whose lanes a mask turns on and off. */
#include "translate/decode/decode_private.h"

static uint8_t register_number(ZydisRegister name)
{
    return (uint8_t)ZydisRegisterGetId(name);
}

/* In these exception classes AVX-512 loads the whole operand, whatever the mask. */
static bool loads_masked_lanes(const ZydisDecodedInstruction *info)
{
    /* Intel's manual puts these in E4NF; Zydis does not. */
    if (info->mnemonic == ZYDIS_MNEMONIC_VCVTNE2PS2BF16 || info->mnemonic == ZYDIS_MNEMONIC_VDBPSADBW ||
        info->mnemonic == ZYDIS_MNEMONIC_VGF2P8AFFINEQB || info->mnemonic == ZYDIS_MNEMONIC_VGF2P8AFFINEINVQB)
        return true;
    switch (info->meta.exception_class) {
    case ZYDIS_EXCEPTION_CLASS_E1NF:
    case ZYDIS_EXCEPTION_CLASS_E2NF:
    case ZYDIS_EXCEPTION_CLASS_E3NF:
    case ZYDIS_EXCEPTION_CLASS_E4NF:
    case ZYDIS_EXCEPTION_CLASS_E5NF:
    case ZYDIS_EXCEPTION_CLASS_E6NF:
    case ZYDIS_EXCEPTION_CLASS_E9NF:
    case ZYDIS_EXCEPTION_CLASS_E10NF:
    case ZYDIS_EXCEPTION_CLASS_E11NF:
        return true;
    default:
        return false;
    }
}

static uint8_t broadcast_lanes(ZydisBroadcastMode mode)
{
    static const uint8_t lanes[ZYDIS_BROADCAST_MODE_MAX_VALUE + 1] = {
        [ZYDIS_BROADCAST_MODE_1_TO_2] = 2,   [ZYDIS_BROADCAST_MODE_1_TO_4] = 4,
        [ZYDIS_BROADCAST_MODE_1_TO_8] = 8,   [ZYDIS_BROADCAST_MODE_1_TO_16] = 16,
        [ZYDIS_BROADCAST_MODE_1_TO_32] = 32, [ZYDIS_BROADCAST_MODE_1_TO_64] = 64,
        [ZYDIS_BROADCAST_MODE_2_TO_4] = 4,   [ZYDIS_BROADCAST_MODE_2_TO_8] = 8,
        [ZYDIS_BROADCAST_MODE_2_TO_16] = 16, [ZYDIS_BROADCAST_MODE_4_TO_8] = 8,
        [ZYDIS_BROADCAST_MODE_4_TO_16] = 16, [ZYDIS_BROADCAST_MODE_8_TO_16] = 16,
    };
    return lanes[mode];
}

static bool has_quadword_indices(const struct raw_instruction *raw)
{
    return raw->info.opcode & 1; /* This holds for all gathers, scatters and their prefetches. */
}

static void decode_gather(const struct raw_instruction *raw, const ZydisDecodedOperand *operand,
                          struct decoded_instruction *out)
{
    struct vector *vector = &out->vector;
    bool evex = raw->info.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX;
    out->addressing = ADDRESSING_GATHER;
    vector->mask_home = evex ? MASK_OPMASK : MASK_AVX;
    vector->mask_register = register_number(evex ? raw->info.avx.mask.reg : raw->operands[2].reg.value);
    vector->index_register = register_number(operand->mem.index);
    vector->index_bytes = has_quadword_indices(raw) ? 8 : 4;
    vector->lane_bytes = operand->size / 8;
    unsigned widest = vector->index_bytes > vector->lane_bytes ? vector->index_bytes : vector->lane_bytes;
    vector->mask_bits = vector->lane_count = raw->info.avx.vector_length / 8 / widest;
}

static void set_masked(const ZydisDecodedOperand *operand, enum mask_home home, ZydisRegister mask,
                       unsigned lane_bytes, struct decoded_instruction *out)
{
    out->addressing = ADDRESSING_MASKED;
    out->vector.mask_home = home;
    out->vector.mask_register = register_number(mask);
    out->vector.lane_bytes = lane_bytes;
    out->vector.mask_bits = out->vector.lane_count = operand->size / 8 / lane_bytes;
}

static void decode_opmask(const struct raw_instruction *raw, const ZydisDecodedOperand *operand,
                          struct decoded_instruction *out)
{
    bool stores = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    if (!stores && loads_masked_lanes(&raw->info))
        return;
    unsigned lane_bytes = operand->element_size / 8;
    /* A mask bit governs an element of the destination, which may be made from several in memory. */
    const ZydisDecodedOperand *destination = &raw->operands[0];
    if (!stores && destination->element_size >= 8 && operand->size == destination->size &&
        destination->element_size > operand->element_size)
        lane_bytes = destination->element_size / 8;
    set_masked(operand, MASK_OPMASK, raw->info.avx.mask.reg, lane_bytes, out);
    if (raw->info.avx.broadcast.mode != ZYDIS_BROADCAST_MODE_INVALID)
        out->vector.mask_bits = broadcast_lanes(raw->info.avx.broadcast.mode);
    if (raw->info.meta.category == ZYDIS_CATEGORY_AVX512_4FMAPS ||
        raw->info.meta.category == ZYDIS_CATEGORY_AVX512_4VNNIW) { /* Each result needs the whole operand. */
        set_masked(operand, MASK_OPMASK, raw->info.avx.mask.reg, operand->size / 8, out);
        out->vector.mask_bits = raw->info.avx.vector_length == 512 ? 16 : 1;
    }
    out->vector.packed = raw->info.meta.category == ZYDIS_CATEGORY_COMPRESS ||
                         raw->info.meta.category == ZYDIS_CATEGORY_EXPAND;
}

void decode_vector(const struct raw_instruction *raw, const ZydisDecodedOperand *operand,
                   struct decoded_instruction *out)
{
    if (operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB) {
        decode_gather(raw, operand, out);
        return;
    }
    ZydisRegister second = raw->info.operand_count > 1 ? raw->operands[1].reg.value : ZYDIS_REGISTER_NONE;
    switch (raw->info.mnemonic) {
    case ZYDIS_MNEMONIC_MASKMOVQ:
        set_masked(operand, MASK_MMX, second, 1, out);
        break;
    case ZYDIS_MNEMONIC_MASKMOVDQU:
        set_masked(operand, MASK_SSE, second, 1, out);
        break;
    case ZYDIS_MNEMONIC_VMASKMOVDQU:
        set_masked(operand, MASK_AVX, second, 1, out);
        break;
    case ZYDIS_MNEMONIC_VMASKMOVPS:
    case ZYDIS_MNEMONIC_VPMASKMOVD:
        set_masked(operand, MASK_AVX, second, 4, out);
        break;
    case ZYDIS_MNEMONIC_VMASKMOVPD:
    case ZYDIS_MNEMONIC_VPMASKMOVQ:
        set_masked(operand, MASK_AVX, second, 8, out);
        break;
    default:
        if (raw->info.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX && raw->info.raw.evex.aaa != 0)
            decode_opmask(raw, operand, out);
    }
}
