/* target.h: what the fuzz targets and the maker of their seeds share. */
#ifndef FURROW_TESTS_FUZZ_TARGET_H
#define FURROW_TESTS_FUZZ_TARGET_H

#include "../unit/random_run.h"
#include "../unit/read_all.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The blocks that the encoder's inputs may name; the same every time. */
static inline struct sample *sample_with_fixed_blocks(void)
{
    struct sample *sample = sample_new(COMPRESSION_FAST, 1);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    random_blocks_add(sample, random, 24);
    return sample;
}

#endif
