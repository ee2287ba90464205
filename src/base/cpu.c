#include "base/cpu.h"

bool cpu_uses_extensions;

void cpu_allow_extensions(bool allowed)
{
#if defined(__x86_64__)
    /* Every processor with BMI2 has lzcnt. */
    __builtin_cpu_init();
    allowed &=
        __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
#endif
    cpu_uses_extensions = allowed;
}

__attribute__((constructor)) static void find_extensions(void)
{
    cpu_allow_extensions(true);
}
