#include "arch/x86_64/registers.h"

#include <glib.h>

bool x86_register_named(const char *name, uint8_t *number, uint8_t *size_bytes)
{
    static const char *const names[][4] = {
        {"rax", "eax", "ax", "al"},      {"rcx", "ecx", "cx", "cl"},      {"rdx", "edx", "dx", "dl"},
        {"rbx", "ebx", "bx", "bl"},      {"rsp", "esp", "sp", "spl"},     {"rbp", "ebp", "bp", "bpl"},
        {"rsi", "esi", "si", "sil"},     {"rdi", "edi", "di", "dil"},     {"r8", "r8d", "r8w", "r8b"},
        {"r9", "r9d", "r9w", "r9b"},     {"r10", "r10d", "r10w", "r10b"}, {"r11", "r11d", "r11w", "r11b"},
        {"r12", "r12d", "r12w", "r12b"}, {"r13", "r13d", "r13w", "r13b"}, {"r14", "r14d", "r14w", "r14b"},
        {"r15", "r15d", "r15w", "r15b"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        for (unsigned width = 0; width < G_N_ELEMENTS(*names); width++) {
            if (g_ascii_strcasecmp(name, names[i][width]) == 0) {
                *number = (uint8_t)i;
                *size_bytes = (uint8_t)(sizeof(uint64_t) >> width);
                return true;
            }
        }
    }
    return false;
}
