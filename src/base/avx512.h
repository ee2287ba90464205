/* avx512.h: a few loops have a third version, for AVX-512 as Ice Lake and Zen 4 have it. Earlier processors
 * lack its byte instructions, and slow down for wide vectors. */
#ifndef FURROW_BASE_AVX512_H
#define FURROW_BASE_AVX512_H

#include "base/cpu.h"

extern bool cpu_uses_avx512;

static inline bool cpu_has_avx512(void)
{
    return cpu_uses_avx512 && cpu_has_extensions();
}

/* Like cpu_allow_extensions. */
void cpu_allow_avx512(bool allowed);

#if defined(__x86_64__)
#include <immintrin.h>

#define WITH_AVX512                                                                                          \
    __attribute__((                                                                                          \
        target("avx2,bmi,bmi2,lzcnt,popcnt,avx512f,avx512vl,avx512bw,avx512cd,avx512vbmi,avx512vbmi2")))
#endif

#endif
