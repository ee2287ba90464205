/* generations.h: where the blocks of changeable code are kept, so that they can be freed.
 *
 * A generation has its own log ids, table and arenas. Once most of its blocks are of code that has gone, it
 * is ended: all its regions are forgotten, and the code that still runs is translated into the next. It is
 * freed as a whole, when no thread can be in its code and no log holds its ids. */
#ifndef FURROW_RECORD_CODE_GENERATIONS_H
#define FURROW_RECORD_CODE_GENERATIONS_H

#include "record/code/changeable_blocks.h"
#include "record/code/store/arena_set.h"

enum {
    GENERATIONS = 2,
    GENERATION_IDS = LOG_BLOCK_LIMIT / 8,
    FIRST_GENERATED_ID = LOG_BLOCK_LIMIT - GENERATIONS * GENERATION_IDS,
};

struct generation {
    unsigned number; /* Its arenas go by it. */
    struct block_table *table;
    struct block_maker *maker;
    struct changeable_blocks *blocks;
};

struct generations;

/* The generations' makers are like `model`. The arguments must outlive the result. */
struct generations *generations_new(const struct block_maker *model, const struct block_table *model_table,
                                    struct arena_set *arenas);
/* Frees every generation and wipes its code. No thread or log may be using any. */
void generations_clear(struct generations *generations);
void generations_free(struct generations *generations);

struct generation *generations_current(struct generations *generations);
/* The generation that has that block, unless it has been ended; or NULL. `log_id` is untrusted. */
struct generation *generations_find(struct generations *generations, uint32_t log_id);
/* As block_table_lookup, for an id from FIRST_GENERATED_ID on. Thread safe. */
const struct block *generations_lookup(struct generations *generations, uint32_t log_id);

/* Now and then looks how much of the code in the space has gone, and ends the current generation if that is
 * most of it. Returns whether it has. */
bool generations_review(struct generations *generations, struct code_space *space);
/* The two steps that free a generation which has been ended. A grace period must come before each: the first
 * hides it from the encoder, which a damaged log could still lead there. */
void generations_hide_ended(struct generations *generations);
void generations_free_ended(struct generations *generations);

#endif
