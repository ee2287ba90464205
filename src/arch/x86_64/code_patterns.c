/* code_patterns.c: recognises a few instructions by their bytes, without a decoder. */
#include "arch/x86_64/x86_64_private.h"

#include <string.h>

#include "base/bytes.h"

enum {
    POP_REGISTER = 0x58,
    PUSH_NUMBER = 0x68,
    CALL = 0xe8,
    JUMP = 0xe9,
    SHORT_JUMP = 0xeb,
    BND_PREFIX = 0xf2
};
enum { REGISTER_BITS = 7, SHORT_JUMP_BYTES = 2, SLOT_JUMP_BYTES = 6 };

static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
static const uint8_t jump_through_rip[] = {0xff, 0x25};

bool x86_pops_register(const struct block *block, unsigned index)
{
    return (*instruction_code(block, index) & ~REGISTER_BITS) == POP_REGISTER;
}

/* [endbr64] push number; jmp resolver */
bool x86_starts_lazy_binding(const struct block *block, unsigned index)
{
    if (block->instructions[index].length == sizeof endbr64 &&
        memcmp(instruction_code(block, index), endbr64, sizeof endbr64) == 0 &&
        index + 1 < block->instruction_count)
        index++;
    return *instruction_code(block, index) == PUSH_NUMBER;
}

static bool is_near_transfer(uint8_t opcode, const uint8_t *code, size_t size_bytes, int64_t *distance)
{
    if (code[0] != opcode || size_bytes < NEAR_TRANSFER_BYTES)
        return false;
    *distance = NEAR_TRANSFER_BYTES + (int64_t)(int32_t)load_u32(code + 1);
    return true;
}

bool x86_is_direct_jump(const uint8_t *code, size_t size_bytes, int64_t *distance)
{
    if (code[0] != SHORT_JUMP || size_bytes < SHORT_JUMP_BYTES)
        return is_near_transfer(JUMP, code, size_bytes, distance);
    *distance = SHORT_JUMP_BYTES + (int8_t)code[1];
    return true;
}

bool x86_is_direct_call(const uint8_t *code, size_t size_bytes, int64_t *distance)
{
    return is_near_transfer(CALL, code, size_bytes, distance);
}

/* [endbr64] [bnd] jmp *slot(%rip) */
bool x86_is_plt_entry(const uint8_t *code, size_t size_bytes, int64_t *distance)
{
    size_t at =
        size_bytes > sizeof endbr64 && memcmp(code, endbr64, sizeof endbr64) == 0 ? sizeof endbr64 : 0;
    at += code[at] == BND_PREFIX;
    if (size_bytes < at + SLOT_JUMP_BYTES ||
        memcmp(code + at, jump_through_rip, sizeof jump_through_rip) != 0)
        return false;
    *distance = (int64_t)(at + SLOT_JUMP_BYTES) + (int32_t)load_u32(code + at + sizeof jump_through_rip);
    return true;
}

/* lea address(%rip), %reg; or mov $address, %reg, in either encoding. Prefixes are passed over. */
bool x86_takes_address(const uint8_t *code, size_t size_bytes, uint64_t pc, uint64_t *address)
{
    enum { LEA = 0x8d, MOVE_TO_REGISTER = 0xb8, MOVE_NUMBER = 0xc7 };
    enum { OPERAND_BITS = 0xc7, RIP_OPERAND = 0x05, REGISTER_OPERAND = 0xc0 };
    size_t opcode_bytes = (code[0] & ~REGISTER_BITS) == MOVE_TO_REGISTER ? 1 : 2;
    if (size_bytes < opcode_bytes + sizeof(uint32_t))
        return false;
    *address = load_u32(code + opcode_bytes);
    if (code[0] != LEA)
        return opcode_bytes == 1 ||
               (code[0] == MOVE_NUMBER && (code[1] & ~REGISTER_BITS) == REGISTER_OPERAND);
    *address = pc + opcode_bytes + sizeof(uint32_t) + (uint64_t)(int32_t)*address;
    return (code[1] & OPERAND_BITS) == RIP_OPERAND;
}
