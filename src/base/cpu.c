#include "base/cpu.h"

#include "base/avx512.h"

bool cpu_uses_extensions, cpu_uses_avx512;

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

void cpu_allow_avx512(__attribute__((unused)) bool allowed)
{
#if defined(__x86_64__)
    __builtin_cpu_init();
    cpu_uses_avx512 = allowed && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512vbmi") &&
                      __builtin_cpu_supports("avx512vbmi2");
#endif
}

__attribute__((constructor)) static void find_extensions(void)
{
    cpu_allow_extensions(true);
    cpu_allow_avx512(true);
}
