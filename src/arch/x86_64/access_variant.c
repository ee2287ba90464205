/* access_variant.c: reads an instruction as far as its ModRM byte. The bytes come from a trace, and may be
 * anything. The kind tells instructions with one opcode apart, such as clwb from xsaveopt. */
#include "arch/access_variant.h"

#include "arch/x86_64/x86_64_private.h"

enum opcode_map { MAP_ONE_BYTE, MAP_0F, MAP_0F38 };
enum { ANY = 8, XCHG = 0x86 };

struct opcode {
    uint8_t map, byte, modrm;
    bool is_locked;
};

static const struct form {
    uint8_t kind, map, byte;
    uint8_t digit; /* The reg field of ModRM, or ANY. */
    uint8_t variant;
} forms[] = {
    {ACCESS_WRITE, MAP_0F, 0x2b, ANY, VARIANT_STREAMING_WRITE}, /* movntps, movntpd, movntss, movntsd */
    {ACCESS_WRITE, MAP_0F, 0xc3, ANY, VARIANT_STREAMING_WRITE}, /* movnti */
    {ACCESS_WRITE, MAP_0F, 0xe7, ANY, VARIANT_STREAMING_WRITE}, /* movntq, movntdq */
    {ACCESS_WRITE, MAP_0F, 0xf7, ANY, VARIANT_STREAMING_WRITE}, /* maskmovq, maskmovdqu */
    {ACCESS_WRITE, MAP_0F, 0x01, 7, VARIANT_STREAMING_WRITE},   /* clzero */
    {ACCESS_WRITE, MAP_0F38, 0xf8, ANY, VARIANT_DIRECT_WRITE},  /* movdir64b, enqcmd */
    {ACCESS_WRITE, MAP_0F38, 0xf9, ANY, VARIANT_DIRECT_WRITE},  /* movdiri */
    {ACCESS_PREFETCH, MAP_0F, 0x18, 0, VARIANT_PREFETCH_ONCE},
    {ACCESS_PREFETCH, MAP_0F, 0x18, 2, VARIANT_PREFETCH_SECOND},
    {ACCESS_PREFETCH, MAP_0F, 0x18, 3, VARIANT_PREFETCH_LAST},
    {ACCESS_PREFETCH, MAP_0F, 0x0d, 1, VARIANT_PREFETCH_OWN},
    {ACCESS_PREFETCH, MAP_0F, 0x0d, 2, VARIANT_PREFETCH_OWN_SECOND},
    {ACCESS_FLUSH, MAP_0F, 0xae, 6, VARIANT_WRITE_BACK},
    {ACCESS_FLUSH, MAP_0F, 0x1c, ANY, VARIANT_DEMOTE},
};

static bool is_prefix(uint8_t byte)
{
    return (byte & 0xf0) == 0x40 || (byte & 0xe7) == 0x26 || (byte & 0xfc) == 0x64 || byte == 0xf0 ||
           (byte & 0xfe) == 0xf2;
}

static uint8_t next_byte(const uint8_t **at, const uint8_t *end)
{
    return *at < end ? *(*at)++ : 0;
}

static struct opcode read_opcode(const uint8_t *at, const uint8_t *end)
{
    enum { LOCK = 0xf0, ESCAPE = 0x0f, ESCAPE_38 = 0x38, SHORT_VEX = 0xc5, LONG_VEX = 0xc4, EVEX = 0x62 };
    struct opcode opcode = {0};
    uint8_t byte = 0;
    while (is_prefix(byte = next_byte(&at, end)))
        opcode.is_locked |= byte == LOCK;
    if (byte == ESCAPE) {
        byte = next_byte(&at, end);
        opcode.map = byte == ESCAPE_38 ? MAP_0F38 : MAP_0F;
        byte = byte == ESCAPE_38 ? next_byte(&at, end) : byte;
    } else if (byte == SHORT_VEX || byte == LONG_VEX || byte == EVEX) {
        uint8_t first = next_byte(&at, end);
        opcode.map = byte == SHORT_VEX ? MAP_0F : first & 7;
        for (unsigned left = byte == SHORT_VEX ? 1 : byte == LONG_VEX ? 2 : 3; left--;)
            byte = next_byte(&at, end);
    }
    opcode.byte = byte;
    opcode.modrm = next_byte(&at, end);
    return opcode;
}

unsigned x86_access_variant(const struct block *block, unsigned index, enum access_kind kind)
{
    const uint8_t *code = instruction_code(block, index);
    struct opcode opcode = read_opcode(code, code + block->instructions[index].length);
    if (kind == ACCESS_READ)
        return opcode.is_locked || (opcode.map == MAP_ONE_BYTE && (opcode.byte & ~1) == XCHG)
                   ? VARIANT_LOCKED_READ
                   : kind;
    for (const struct form *form = forms;
         opcode.map != MAP_ONE_BYTE && form < forms + sizeof forms / sizeof *forms; form++) {
        if (form->byte == opcode.byte && form->map == opcode.map && form->kind == kind &&
            (form->digit == ANY || form->digit == (opcode.modrm >> 3 & 7)))
            return form->variant;
    }
    return kind;
}
