/* reuse.h: reuse distances, and what follows from them. docs/reference/reuse.md gives the rules. Use it from
 * one thread at a time; it is fed like a model of cache.h. */
#ifndef FURROW_ANALYSIS_REUSE_REUSE_H
#define FURROW_ANALYSIS_REUSE_REUSE_H

#include "scan/scan.h"

enum reuse_stream { STREAM_DATA, STREAM_INSTRUCTIONS, STREAM_ALL };

enum { REUSE_MAX_INTERVALS = 1 << 16 };

struct reuse_job {
    uint64_t line_bytes; /* A power of two. */
    enum reuse_stream stream;
    uint64_t sample;     /* Follow one line in so many; 1 for exact results. */
    uint64_t interval;   /* Of the footprint, in instructions; 0 to choose one. It doubles if need be. */
    uint64_t warm_first; /* So many instructions of each thread are warm-up too. */
};

struct footprint_point {
    uint64_t instructions;      /* From the start to the end of its interval. */
    uint64_t working_set_bytes; /* Touched in the interval. */
    uint64_t footprint_bytes;   /* Touched so far. */
};

/* With sampling, all but the first three are estimates. */
struct reuse_result {
    uint64_t instructions, warmup_instructions, accesses;
    uint64_t cold_accesses; /* To a line that was never used before. */
    uint64_t footprint_bytes;
    uint64_t interval;
    const struct footprint_point *points;
    size_t point_count;
    /* A cache of so many lines has only cold misses. */
    uint64_t enough_lines;
};

struct reuse;

struct reuse *reuse_new(const struct reuse_job *job);
void reuse_free(struct reuse *reuse); /* Accepts NULL. */

#define REUSE_SCAN_REQUEST ((struct scan_request){.accesses = true, .memory = true, .variants = true})
void reuse_feed(struct reuse *reuse, const struct batch *batch);

/* Call it once, after the last batch. The result belongs to `reuse`. */
const struct reuse_result *reuse_finish(struct reuse *reuse);
/* After that: the misses of a fully associative LRU cache, which are the accesses that are cold or have a
 * distance of at least `lines`. */
uint64_t reuse_misses(const struct reuse *reuse, uint64_t lines);

#endif
