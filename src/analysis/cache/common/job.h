/* job.h: what a cache model is asked to do. */
#ifndef FURROW_ANALYSIS_CACHE_COMMON_JOB_H
#define FURROW_ANALYSIS_CACHE_COMMON_JOB_H

#include "analysis/cache/common/config.h"
#include "scan/scan.h"

/* BY_PLACE is by line, but apart for each function that the line was inlined into. */
enum cache_by { BY_FUNCTION, BY_LINE, BY_OBJECT, BY_PROCESS, BY_PLACE, BY_NOTHING };

/* What leaves the last level: a line that is fetched or written back, or a write that goes through or past
 * the caches. */
struct memory_request {
    const struct batch *batch;
    uint64_t instr;   /* Of the access that caused it. */
    uint64_t address; /* As batch_locate gives it. */
    uint32_t size_bytes;
    bool is_write, is_warmup;
    bool is_kept; /* The filters keep that access; for a write-back, the one that made the line dirty. */
};

struct cache_job {
    struct cache_config config; /* One that passes cache_config_check. */
    enum cache_by by;
    bool classify;       /* Count misses by class. */
    uint64_t warm_first; /* So many instructions of each thread are warm-up too. */
    bool plain;          /* Use the plain model alone; the result is the same. */
    void (*on_memory)(void *context, const struct memory_request *request); /* Or NULL. */
    void *context;
};

#endif
