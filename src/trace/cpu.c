#include "trace/cpu.h"

static bool extensions_allowed = true;

bool cpu_has_extensions(void)
{
#if defined(__x86_64__)
    /* Every processor with BMI2 has lzcnt. */
    return extensions_allowed && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2");
#else
    return extensions_allowed;
#endif
}

void cpu_allow_extensions(bool allowed)
{
    extensions_allowed = allowed;
}
