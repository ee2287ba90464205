/* random_run.h: fills a sample with a seeded run of random blocks that use every operation, and notes what a
 * reader should find. */
#ifndef FURROW_TESTS_RANDOM_RUN_H
#define FURROW_TESTS_RANDOM_RUN_H

#include "sample.h"

struct run_shape {
    uint32_t seed;
    unsigned threads, blocks, chunks, records; /* Records are at most, for each chunk. */
    enum compression compression;
    bool has_windows;
    uint32_t hurried_chunks; /* A bit for each, over and over. */
};

/* A row without its time. */
struct expected_row {
    uint64_t instr, address, pc;
    uint32_t size, kind;
};

enum { RUN_MAX_THREADS = 4, RUN_SITES = 3 };

struct random_run {
    struct sample *sample;         /* Finished. */
    GArray *rows[RUN_MAX_THREADS]; /* Of struct expected_row. */
    GArray *steps[RUN_MAX_THREADS];
    GArray *events[RUN_MAX_THREADS]; /* Without time_ns. */
    GArray *stretches[RUN_MAX_THREADS];
};

void random_run_make(struct random_run *run, const struct run_shape *shape);
void random_run_free(struct random_run *run);

/* Only the blocks, for those who write their own log. */
void random_blocks_add(struct sample *sample, GRand *random, unsigned count);

#endif
