/* cache.h: plays a scan through a model of caches and TLBs. docs/cache.md gives the rules. Use a model from
 * one thread at a time.
 *
 *     struct cache_model *model = cache_model_new(trace, &job);
 *     struct scan *scan = cache_model_scan(model, selection);
 *     cache_model_feed_all(model, scan);
 *     show(cache_model_result(model)); */
#ifndef FURROW_ANALYSIS_CACHE_CACHE_H
#define FURROW_ANALYSIS_CACHE_CACHE_H

#include "analysis/cache/common/config.h"
#include "scan/scan.h"

enum miss_class { MISS_COLD, MISS_CAPACITY, MISS_CONFLICT, MISS_COHERENCE, MISS_CLASSES };
enum { DEMAND_KINDS = ACCESS_WRITE + 1 };

/* An access counts once in each level that it reaches, and as one miss if any of its lines is absent. */
struct level_counts {
    uint64_t accesses[DEMAND_KINDS], misses[DEMAND_KINDS]; /* By enum access_kind. */
    uint64_t classes[MISS_CLASSES];
    /* These are of lines. A write-back belongs to the row that made the line dirty. */
    uint64_t fills, writebacks, prefetches, useful_prefetches;
    uint64_t invalidations, upgrades; /* Lost to another core's write; written while shared. */
};

static inline uint64_t sum_of_kinds(const uint64_t counts[DEMAND_KINDS])
{
    return counts[ACCESS_FETCH] + counts[ACCESS_READ] + counts[ACCESS_WRITE];
}

enum hybrid_part { PART_SRAM, PART_NVM, PARTS };

/* Fills and migrations into a part are among its writes, and migrations out of it among its reads. */
struct part_counts {
    uint64_t reads, writes, fills, migrations;
};

/* What is not counted by row. */
struct cache_totals {
    struct part_counts parts[PARTS];
    uint64_t memory_reads, memory_writes;
    uint64_t ignored_prefetches, non_temporal_writes;
};

/* BY_PLACE is by line, but apart for each function that the line was inlined into. */
enum cache_by { BY_FUNCTION, BY_LINE, BY_OBJECT, BY_PROCESS, BY_PLACE, BY_NOTHING };

/* Strings come from the traced program. */
struct cache_row {
    const char *name;
    const char *module, *function; /* By function or place, and for code with no line; otherwise NULL. */
    const char *file;              /* By line or place, where it is known; otherwise NULL. */
    uint32_t line;
    int32_t pid;                       /* By process; otherwise 0. */
    uint64_t references[DEMAND_KINDS]; /* Its fetches, reads and writes. */
    struct level_counts levels[LEVELS];
};

struct cache_result {
    struct level_counts levels[LEVELS]; /* Summed over cores. */
    struct cache_totals totals;
    uint64_t instructions, warmup_instructions; /* Modelled, whatever the filters keep. */
    uint32_t thread_count;
    const struct cache_row *const *rows; /* Most misses first. */
    size_t row_count;
};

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
    struct cache_config config; /* One without a problem. */
    enum cache_by by;
    bool classify;       /* Count misses by class. */
    uint64_t warm_first; /* So many instructions of each thread are warm-up too. */
    bool plain;          /* Take no short cuts; the result is the same. */
    void (*on_memory)(void *context, const struct memory_request *request); /* Or NULL. */
    void *context;
};

struct cache_model;

/* `trace` names the rows and tells of execs, and must outlive the model. It may be NULL with BY_NOTHING. */
struct cache_model *cache_model_new(struct trace *trace, const struct cache_job *job);
void cache_model_free(struct cache_model *model); /* Accepts NULL. */

/* A scan whose batches only this model may read. Free it before the model. */
struct scan *cache_model_scan(struct cache_model *model, struct selection *selection);
struct scan_request
cache_model_request(const struct cache_model *model); /* For a scan that others read too. */
void cache_model_feed(struct cache_model *model, struct scan *scan, const struct batch *batch);
void cache_model_feed_all(struct cache_model *model, struct scan *scan);
/* Of all batches so far. It belongs to the model, and is valid until the next call. */
const struct cache_result *cache_model_result(struct cache_model *model);
/* The lines that writes which the filters keep have made dirty, and that have not reached memory. */
uint64_t cache_model_dirty_lines(struct cache_model *model);

#endif
