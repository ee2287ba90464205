#include "arch/arch.h"

#include <string.h>

const struct arch *const architectures[ARCHITECTURES] = {[ARCHITECTURE_X86_64] = &arch_x86_64};

const struct arch *arch_named(const char *name)
{
    for (size_t i = 0; i < ARCHITECTURES; i++) {
        if (strcmp(architectures[i]->name, name) == 0)
            return architectures[i];
    }
    return NULL;
}

const struct arch *arch_of_elf_machine(uint16_t machine)
{
    for (size_t i = 0; i < ARCHITECTURES; i++) {
        if (architectures[i]->elf_machine == machine)
            return architectures[i];
    }
    return NULL;
}
