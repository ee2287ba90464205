/* hierarchy.h: the caches of all cores, an access at a time. Private to this folder. Accesses come with flat
 * addresses, and lines have those of hierarchy_locate. Below the first level, code lies at its module's home.
 *
 * An access first settles with the other cores (coherence.c). It then goes down through the levels until one
 * has its line, and the line is put into each on the way back (hierarchy.c). */
#ifndef FURROW_ANALYSIS_CACHE_PLAIN_HIERARCHY_H
#define FURROW_ANALYSIS_CACHE_PLAIN_HIERARCHY_H

#include "analysis/cache/common/rows.h"
#include "analysis/cache/common/store.h"
#include "analysis/support/ended_spaces.h"

struct cache {
    struct store store;
    enum level level;
    struct level_config config;
    struct cache *below; /* NULL for memory. */
    struct core *core;   /* NULL for the shared level. */
    struct classifier *classifier;
    struct stride_entry *strides;
    uint8_t *predictions;
    bool is_evicting; /* Its lines must stay in their ways meanwhile. */
    /* For its prefetcher: the access in progress missed this line, or was the first to use it. */
    bool has_new_line;
    uint64_t new_line;
};

enum side { SIDE_FETCH, SIDE_DATA, SIDES };

/* Of a kind or a variant. */
static inline enum side side_of(unsigned kind)
{
    return kind == ACCESS_FETCH ? SIDE_FETCH : SIDE_DATA;
}

enum { CORE_GATES = 2 * SIDES };

/* Of a first cache or TLB. */
static inline unsigned gate_number(enum level level)
{
    return level < LEVEL_ITLB ? level - LEVEL_L1I : SIDES + level - LEVEL_ITLB;
}

enum { WRITE_BUFFERS = 10 };

/* Where non-temporal stores to one line are combined. All zeros is free. */
struct write_buffer {
    uint64_t line, bytes, opened; /* A bit for each byte. */
};

struct core {
    char *memory;
    struct gate_table *gates;                      /* In that memory, by their number. */
    struct cache *levels[LEVELS];                  /* Its own; NULL where there is none. */
    struct cache *first[SIDES], *first_tlb[SIDES]; /* Where an access starts; NULL if nothing models it. */
    struct write_buffer write_buffers[WRITE_BUFFERS];
    uint64_t buffers_opened;
    uint64_t views_seen[16]; /* For common.c: by address space, the version that its gates agree with. */
};

enum { MAX_DEMANDS = 256 };

/* A line that the first level has taken in, and the one that it gave up for it; see miss.h. */
struct demand {
    uint64_t line;
    struct way evicted;
    uint32_t row;
    uint8_t kind;
    bool goes_on; /* The demand before is of the same access. */
    bool is_shared;
};

struct hierarchy {
    struct cache_job job;
    GPtrArray *cores; /* Made when first used. */
    struct cache *shared;
    GHashTable *cores_by_space;
    uint64_t coherence_bytes; /* The longest line of a private cache. */
    bool is_ordinary;         /* See miss.h. */
    uint64_t clock;
    GPtrArray *rows; /* Of struct cache_row; borrowed. */
    struct cache_totals totals, unreported_totals;

    /* Who is running: see hierarchy_enter. */
    const struct batch *batch;
    struct core *core;
    GPtrArray *peers;          /* The cores that have run this address space, this one among them. */
    GPtrArray *rivals;         /* The private caches of the others, each core's from the top down. */
    const struct views *views; /* The batch's. */
    struct code_homes *code_homes;
    GPtrArray *all_rivals; /* With views: the same of all other cores. */

    /* Who is charged: see hierarchy_charge. */
    uint32_t row;
    bool is_warmup;
    struct level_counts *counts;

    /* The access in progress. */
    struct reference access;
    unsigned reached, missed, prefetching; /* A bit for each level. */
    bool is_shared;                        /* Another core holds the line. */

    /* For miss.h. */
    size_t demand_count, demand_limit;
    unsigned lower_reached, lower_missed;
    struct demand demands[MAX_DEMANDS];
};

void hierarchy_init(struct hierarchy *hierarchy, const struct cache_job *job, GPtrArray *rows);
void hierarchy_clear(struct hierarchy *hierarchy);

/* Cores are first used in order. */
void hierarchy_enter(struct hierarchy *hierarchy, const struct batch *batch, uint32_t core);

static inline struct level_counts *hierarchy_counts(const struct hierarchy *hierarchy, uint32_t row)
{
    return ((struct cache_row *)hierarchy->rows->pdata[hierarchy->is_warmup ? ROW_UNREPORTED : row])->levels;
}

static inline struct cache_totals *hierarchy_totals(struct hierarchy *hierarchy, uint32_t row)
{
    return hierarchy->is_warmup || row == ROW_UNREPORTED ? &hierarchy->unreported_totals : &hierarchy->totals;
}

static inline void hierarchy_charge(struct hierarchy *hierarchy, uint32_t row, bool is_warmup)
{
    hierarchy->row = row;
    hierarchy->is_warmup = is_warmup;
    hierarchy->counts = hierarchy_counts(hierarchy, row);
}

/* The address by which the caches know a flat one of the running process. Any other is left as it is. */
static inline uint64_t hierarchy_locate(const struct hierarchy *hierarchy, uint64_t address)
{
    return hierarchy->views ? batch_locate(hierarchy->batch, address ^ batch_space_bits(hierarchy->batch))
                            : address;
}

/* The caches of other cores that may hold the line. */
static inline const GPtrArray *hierarchy_rivals(const struct hierarchy *hierarchy, uint64_t line)
{
    return hierarchy->views && is_common_address(line) ? hierarchy->all_rivals : hierarchy->rivals;
}

/* The first use of a prefetched line shows that the prefetch was useful. */
static inline void way_note_demand(struct way *way, struct level_counts *counts)
{
    if (G_UNLIKELY(way->tag & TAG_UNUSED)) {
        way->tag &= ~(uint64_t)TAG_UNUSED;
        counts->useful_prefetches++;
    }
}

/* Each level counts the access in progress once. */
static inline void hierarchy_note_reached(struct hierarchy *hierarchy, const struct cache *cache)
{
    hierarchy->counts[cache->level].accesses[hierarchy->access.kind] +=
        !(hierarchy->reached >> cache->level & 1);
    hierarchy->reached |= 1U << cache->level;
}

/* And as one miss. Returns whether this is the one. */
static inline bool hierarchy_note_miss(struct hierarchy *hierarchy, const struct cache *cache)
{
    bool is_first = !(hierarchy->missed >> cache->level & 1);
    hierarchy->counts[cache->level].misses[hierarchy->access.kind] += is_first;
    hierarchy->missed |= 1U << cache->level;
    return is_first;
}

/* Counts all but the access itself in the first cache and the first TLB, which are its row's `references`. */
void hierarchy_access(struct hierarchy *hierarchy, const struct reference *access);

/* The part of it that concerns the TLBs, of which there must be one. */
void hierarchy_translate(struct hierarchy *hierarchy, uint64_t address, uint64_t size_bytes);
/* Counts a line that is read from memory or written to it, and tells the job. */
static inline void hierarchy_reach_memory(struct hierarchy *hierarchy, uint64_t address, uint64_t size_bytes,
                                          bool is_write, uint32_t row)
{
    struct cache_totals *totals = hierarchy_totals(hierarchy, row);
    totals->memory_reads += !is_write;
    totals->memory_writes += is_write;
    if (G_UNLIKELY(hierarchy->job.on_memory))
        hierarchy->job.on_memory(hierarchy->job.context,
                                 &(struct memory_request){hierarchy->batch, hierarchy->access.instr, address,
                                                          (uint32_t)size_bytes, is_write,
                                                          hierarchy->is_warmup, row != ROW_UNREPORTED});
}

/* Loads the line, unless it is there. It counts as no access. */
void hierarchy_prefetch(struct hierarchy *hierarchy, struct cache *cache, uint64_t address);

/* Its steps: settle with the other cores, and load a line that is absent. A `lone` one stays out of the
 * levels below, unless they are inclusive. */
void hierarchy_acquire(struct hierarchy *hierarchy, struct cache *cache, uint64_t address, bool writes);
struct way *hierarchy_load_ahead(struct hierarchy *hierarchy, struct cache *cache, uint64_t address,
                                 bool lone);
/* Makes a line that is there the most recently used. */
void hierarchy_refresh(struct hierarchy *hierarchy, struct cache *cache, struct way *way);
/* Gives the cache a clean copy of a line that a level above holds, unless it has one. */
void hierarchy_adopt(struct hierarchy *hierarchy, struct cache *cache, uint64_t address);

enum recall { RECALL_CLEAN, RECALL_SHARE, RECALL_FOR_WRITER, RECALL_DROP };

/* Writes back what the cache, which may be NULL, holds of an aligned range; then keeps it, marks it as
 * shared, or drops it. Returns whether it held any. */
bool hierarchy_recall(struct hierarchy *hierarchy, struct cache *cache, uint64_t start, uint64_t size_bytes,
                      enum recall how);

/* coherence.c: gets the running core the right to read or write there. `cache` is the first that may hold the
 * line. Returns whether another core still holds the line. */
bool coherence_acquire(struct hierarchy *hierarchy, struct cache *cache, uint64_t address, bool writes);
/* hierarchy_recall for the private caches of all other cores. */
bool coherence_recall(struct hierarchy *hierarchy, uint64_t start, uint64_t size_bytes, enum recall how);

/* common.c: call it when the running batch has views, and they or the core have changed. */
void common_enter(struct hierarchy *hierarchy);

/* hints.c: play the access in progress: a prefetch or a flush, and a non-temporal store. */
void hints_steer(struct hierarchy *hierarchy);
void hints_bypass(struct hierarchy *hierarchy);

/* prefetch.c: a prefetcher notices each demand for a line of its cache, and acts once the access is over. */
struct stride_entry *prefetch_new_strides(void);
void prefetch_notice(struct hierarchy *hierarchy, struct cache *cache, uint64_t line, bool is_new);
void prefetch_follow(struct hierarchy *hierarchy, struct cache *first);

/* hybrid.c: for a cache with nvm_ways. */
uint8_t *hybrid_new_predictions(void);
struct way *hybrid_victim(struct hierarchy *hierarchy, struct cache *cache, uint64_t line, bool for_write);
void hybrid_evicted(struct cache *cache, const struct way *way);
void hybrid_filled(struct hierarchy *hierarchy, struct cache *cache, struct way *way);
void hybrid_read(struct hierarchy *hierarchy, struct cache *cache, const struct way *way, uint32_t row);
/* The line may move to another way. */
void hybrid_write(struct hierarchy *hierarchy, struct cache *cache, struct way *way, uint32_t row);

/* classes.c: tells why a line is absent. It must hear of each line that the cache uses, takes or gives up for
 * a reason other than room. */
struct classifier *classifier_new(const struct level_config *config);
void classifier_free(struct classifier *classifier); /* Accepts NULL. */
void classifier_use(struct classifier *classifier, uint64_t line);
void classifier_drop(struct classifier *classifier, uint64_t line, bool lost_to_writer);
void classifier_forget(struct classifier *classifier, const struct ended_spaces *ended); /* If it pays. */
enum miss_class classifier_judge(const struct classifier *classifier, uint64_t line);

#endif
