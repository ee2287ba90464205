#include "arch/disassembler.h"

const struct disassembler *disassembler_of(const struct arch *arch)
{
    static const struct disassembler *const all[ARCHITECTURES] = {[ARCHITECTURE_X86_64] =
                                                                      &disassembler_x86_64};
    return all[arch->id];
}
