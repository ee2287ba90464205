#include "record/code/generations.h"

#include "record/code/store/generated_blocks.h"

enum { FIRST_REVIEW_BLOCKS = 1 << 15, SAMPLES = 256, NEARLY_FULL = GENERATION_IDS / 4 * 3 };

struct generations {
    const struct block_maker *model;
    const struct block_table *model_table;
    struct arena_set *arenas;
    unsigned current;
    uint32_t review_count;                          /* Of blocks in the current one. */
    struct generation all[GENERATIONS];             /* Without a table until it is needed. */
    struct block_table *_Atomic shown[GENERATIONS]; /* To the encoder. */
};

struct generations *generations_new(const struct block_maker *model, const struct block_table *model_table,
                                    struct arena_set *arenas)
{
    struct generations *generations = g_new(struct generations, 1);
    *generations = (struct generations){.model = model, .model_table = model_table, .arenas = arenas};
    return generations;
}

static void free_generation(struct generations *generations, unsigned number)
{
    struct generation *generation = &generations->all[number];
    if (!generation->table)
        return;
    generations->shown[number] = NULL;
    writer_flush_blocks(generation->table->writer);
    changeable_blocks_free(generation->blocks);
    block_maker_free(generation->maker);
    block_table_free(generation->table);
    *generation = (struct generation){0};
}

void generations_clear(struct generations *generations)
{
    for (unsigned number = 0; number < GENERATIONS; number++) {
        free_generation(generations, number);
        arena_set_empty_generation(generations->arenas, number);
    }
    arena_set_drop_generations(generations->arenas);
}

void generations_free(struct generations *generations)
{
    for (unsigned number = 0; number < GENERATIONS; number++)
        free_generation(generations, number);
    g_free(generations);
}

struct generation *generations_current(struct generations *generations)
{
    unsigned number = generations->current;
    struct generation *generation = &generations->all[number];
    if (generation->table)
        return generation;
    const struct block_table *model = generations->model_table;
    uint32_t first_id = FIRST_GENERATED_ID + number * GENERATION_IDS;
    generation->number = number;
    generation->table =
        block_table_new(model->writer, model->silent_modes, first_id, first_id + GENERATION_IDS);
    generation->maker = block_maker_copy(generations->model, generation->table);
    generation->blocks = changeable_blocks_new(generation->maker, generation->table);
    generations->review_count = FIRST_REVIEW_BLOCKS;
    generations->shown[number] = generation->table;
    return generation;
}

struct generation *generations_find(struct generations *generations, uint32_t log_id)
{
    struct generation *generation = &generations->all[generations->current];
    const struct block_table *table = generation->table;
    return table && log_id >= table->first_log_id && log_id < block_table_next_id(table) ? generation : NULL;
}

const struct block *generations_lookup(struct generations *generations, uint32_t log_id)
{
    struct block_table *table =
        generations->shown[(log_id - FIRST_GENERATED_ID) / GENERATION_IDS % GENERATIONS];
    return table ? block_table_lookup(table, log_id) : NULL;
}

/* Code that only another process has counts as there. */
static bool has_gone(const struct block_table *table, struct code_space *space,
                     const struct cached_block *block)
{
    if (block->region->references == 0 || !generated_block_is_in_use(table, block))
        return true;
    uint8_t bytes[64];
    size_t size =
        block->is_hot ? block->block.instructions[0].length : MIN(block->block.code_bytes, sizeof bytes);
    return space_has_region(space, block->region) &&
           (space_read_live(space, block->block.pc, bytes, size) != size ||
            memcmp(bytes, block->block.code, size) != 0);
}

static bool has_mostly_gone(const struct block_table *table, struct code_space *space, uint32_t count)
{
    unsigned gone = 0;
    for (uint32_t i = 0; i < SAMPLES; i++) {
        uint32_t place = (uint32_t)((uint64_t)(i * UINT32_C(0x9e3779b9)) * count >> 32);
        gone += has_gone(table, space, block_table_at(table, table->first_log_id + place));
    }
    return 2 * gone > SAMPLES;
}

static unsigned other_generation(const struct generations *generations)
{
    return (generations->current + 1) % GENERATIONS;
}

bool generations_review(struct generations *generations, struct code_space *space)
{
    const struct block_table *table = generations->all[generations->current].table;
    uint32_t count = table ? block_table_next_id(table) - table->first_log_id : 0;
    if (!table || count < generations->review_count || generations->all[other_generation(generations)].table)
        return false;
    generations->review_count = count + count / 4;
    if (count < NEARLY_FULL && !has_mostly_gone(table, space, count))
        return false;
    arena_set_retire_generation(generations->arenas, generations->current);
    generations->current = other_generation(generations);
    return true;
}

void generations_hide_ended(struct generations *generations)
{
    generations->shown[other_generation(generations)] = NULL;
}

void generations_free_ended(struct generations *generations)
{
    free_generation(generations, other_generation(generations));
    arena_set_empty_generation(generations->arenas, other_generation(generations));
}
