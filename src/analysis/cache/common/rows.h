/* rows.h: finds the row of the result that an access is charged to. */
#ifndef FURROW_ANALYSIS_CACHE_COMMON_ROWS_H
#define FURROW_ANALYSIS_CACHE_COMMON_ROWS_H

#include "analysis/cache/common/counts.h"
#include "analysis/cache/common/job.h"
#include "analysis/support/references.h"

/* ROW_UNREPORTED takes the warm-up and what the filters leave out. ROW_REST takes what has no row of its
 * own. */
enum { ROW_UNREPORTED, ROW_REST };

static inline bool is_by_code(enum cache_by by)
{
    return by == BY_FUNCTION || by == BY_LINE || by == BY_PLACE;
}

/* Fetches are counted by run, at the run's last instruction. cache_rows_settle passes each count on to the
 * instructions before. */
struct charged_instruction {
    uint32_t row;
    int64_t runs_ended; /* Less those that started right after it. */
};

/* Counts runs of a block's instructions from `first` up to `end`. */
static inline void charged_instructions_run(struct charged_instruction *instructions, unsigned first,
                                            unsigned end, int64_t runs)
{
    instructions[end - 1].runs_ended += runs;
    if (first)
        instructions[first - 1].runs_ended -= runs;
}

enum { RECENT_CODE = 1024 };

/* Its strings last as long as the rows. */
struct named_code {
    const char *module, *function, *file;
    uint32_t line, row;
};

struct cache_rows {
    GPtrArray *all; /* Of struct cache_row. */
    enum cache_by by;
    struct trace *trace;
    struct places *places;
    GStringChunk *strings;
    GHashTable *by_name; /* From a row to its number. */
    struct map64 by_id;  /* By image, or by origin. */
    GPtrArray *by_shape; /* Its instructions, or NULL until it has run. */
    uint32_t latest_row; /* By code: of the latest batch's last instruction, whose accesses may go on. */
    struct named_code recent[RECENT_CODE];
};

void cache_rows_init(struct cache_rows *rows, struct trace *trace, enum cache_by by);
void cache_rows_clear(struct cache_rows *rows);

/* By function or line. */
struct charged_instruction *cache_rows_add_block(struct cache_rows *rows, const struct block *block);

static inline struct charged_instruction *cache_rows_of_block(struct cache_rows *rows,
                                                              const struct block *block)
{
    struct charged_instruction *known =
        block->shape < rows->by_shape->len ? rows->by_shape->pdata[block->shape] : NULL;
    return known ? known : cache_rows_add_block(rows, block);
}

/* By object. It may be NULL. */
uint32_t cache_rows_of_object(struct cache_rows *rows, const struct object *object);
/* The row for all of a batch by process or by nothing, and for its fetches by object. */
uint32_t cache_rows_of_batch(struct cache_rows *rows, const struct batch *batch);

static inline struct cache_row *cache_rows_at(const struct cache_rows *rows, uint32_t number)
{
    return rows->all->pdata[number];
}

/* Counts a whole batch's references, which must not straddle the end of a warm-up. Stores the row of each
 * access; by object, the caller must have stored those of their objects. */
void cache_rows_charge(struct cache_rows *rows, const struct batch *batch, bool is_warmup,
                       uint32_t *access_rows);
/* Call it after each batch. */
void cache_rows_end_batch(struct cache_rows *rows, const struct batch *batch);
/* Brings every row's `references` up to date. */
void cache_rows_settle(struct cache_rows *rows);

#endif
