/* Seeded random batches, through the cache model with its short cuts and without, and through `reuse` and a
 * list that is searched from the top. */
#include "unit.h"

#include "analysis/cache/cache.h"
#include "analysis/reuse/reuse.h"
#include "analysis/support/references.h"

#include <string.h>

enum { BLOCKS = 40, BLOCK_LENGTH = 24, RUNS = 30, ACCESSES = RUNS * BLOCK_LENGTH, THREADS = 4 };

struct maker {
    GRand *random;
    unsigned data_bytes;
    bool with_hints; /* Prefetches, flushes and all other variants. */
    struct block blocks[BLOCKS];
    struct instruction instructions[BLOCKS][BLOCK_LENGTH];
    uint64_t next_instr[THREADS], walk;
    struct run runs[RUNS];
    uint64_t address[ACCESSES], pc[ACCESSES], instr[ACCESSES];
    uint32_t size[ACCESSES];
    uint8_t kind[ACCESSES], variant[ACCESSES];
    struct batch batch;
};

static unsigned below(struct maker *maker, unsigned limit)
{
    return (unsigned)g_rand_int_range(maker->random, 0, (int32_t)limit);
}

static struct maker *maker_new(uint32_t seed, unsigned data_bytes, bool with_hints)
{
    struct maker *maker = g_new(struct maker, 1);
    *maker = (struct maker){g_rand_new_with_seed(seed), data_bytes, .with_hints = with_hints};
    for (uint32_t id = 0; id < BLOCKS; id++) {
        maker->blocks[id] =
            (struct block){id, .shape = id, .pc = 4096 + below(maker, 8192),
                           .instruction_count = BLOCK_LENGTH, .instructions = maker->instructions[id]};
        for (int i = 0, offset = 0; i < BLOCK_LENGTH; i++) {
            maker->instructions[id][i] =
                (struct instruction){offset, .length = (uint8_t)(1 + below(maker, 15))};
            offset += below(maker, 10) ? maker->instructions[id][i].length : (int)below(maker, 200) - 100;
        }
    }
    return maker;
}

static void maker_free(struct maker *maker)
{
    g_rand_free(maker->random);
    g_free(maker);
}

/* Data overlaps the code, so that writes and flushes reach the instruction caches. */
static void add_access(struct maker *maker, uint64_t pc, uint64_t instr)
{
    size_t i = maker->batch.accesses.count++;
    maker->walk = below(maker, 4) ? maker->walk + 8 : below(maker, below(maker, 2) ? maker->data_bytes : 512);
    maker->address[i] = maker->walk;
    maker->pc[i] = pc;
    maker->instr[i] = instr;
    maker->size[i] = below(maker, 100) ? 1U << below(maker, 5) : 300;
    bool is_hint = maker->with_hints && below(maker, 25) == 0;
    unsigned variant = is_hint ? ACCESS_PREFETCH + below(maker, ACCESS_VARIANTS - ACCESS_PREFETCH)
                               : ACCESS_READ + !below(maker, 3);
    if (variant_kind(variant) == ACCESS_FLUSH &&
        below(maker, 4)) /* A flush keeps its batch off the short cuts. */
        variant = ACCESS_PREFETCH;
    maker->variant[i] = (uint8_t)variant;
    maker->kind[i] = (uint8_t)variant_kind(variant);
    maker->size[i] = maker->kind[i] > ACCESS_WRITE ? 1 : maker->size[i];
}

static const struct batch *next_batch(struct maker *maker)
{
    uint32_t thread = below(maker, THREADS);
    struct batch *batch = &maker->batch;
    *batch = (struct batch){.thread = thread,
                            .space = thread == THREADS - 1,
                            .instr = maker->next_instr[thread],
                            .in_function = true,
                            .flow.kept = true,
                            .flow.run_count = 1 + below(maker, RUNS),
                            .flow.runs = maker->runs,
                            .accesses.address = maker->address,
                            .accesses.pc = maker->pc,
                            .accesses.instr = maker->instr,
                            .accesses.size = maker->size,
                            .accesses.kind = maker->kind,
                            .accesses.variant = maker->with_hints ? maker->variant : NULL};
    for (struct run *run = maker->runs; run < maker->runs + batch->flow.run_count; run++) {
        run->block = &maker->blocks[below(maker, below(maker, 4) ? 3 : BLOCKS)];
        run->first = below(maker, 20) ? 0 : 5;
        run->count = (uint8_t)(1 + below(maker, BLOCK_LENGTH - run->first));
        for (unsigned i = 0; i < run->count; i++, batch->instruction_count++) {
            if (below(maker, 2))
                add_access(maker, run->block->pc, batch->instr + batch->instruction_count);
        }
    }
    maker->next_instr[thread] += batch->instruction_count;
    return batch;
}

static struct level_config random_level(struct maker *maker, enum level level, bool has_default_policies)
{
    struct level_config config = {.ways = 1 + below(maker, 8), .replacement = below(maker, 5)};
    config.lines = config.ways * (1 + below(maker, level == LEVEL_LLC ? 32 : level < LEVEL_ITLB ? 8 : 2));
    config.line_bytes = level >= LEVEL_ITLB                       ? 4096
                        : has_default_policies || below(maker, 6) ? 64
                                                                  : 16U << below(maker, 4);
    if (has_default_policies && below(maker, 2)) { /* The shapes that have loops of their own. */
        config.replacement = REPLACE_LRU;
        config.ways = below(maker, 2) ? 8 : 1 + below(maker, 16);
        config.lines = config.ways << below(maker, level == LEVEL_LLC ? 5 : 2);
    }
    if (below(maker, 8) == 0)
        return (struct level_config){0};
    if (level >= LEVEL_ITLB || has_default_policies)
        return config;
    config.prefetcher = below(maker, 3) ? PREFETCH_NONE : below(maker, 3);
    config.write_policy = level != LEVEL_L1I && !below(maker, 5);
    config.no_write_allocate = level != LEVEL_L1I && !below(maker, 5);
    config.inclusion = level >= LEVEL_L2 && below(maker, 2) ? below(maker, 3) : NON_INCLUSIVE;
    config.nvm_ways = level == LEVEL_LLC ? below(maker, (unsigned)config.ways) : 0;
    config.placement = config.nvm_ways ? below(maker, 3) : PLACE_LRU;
    return config;
}

static struct cache_job random_job(struct maker *maker)
{
    bool has_default_policies = below(maker, 2);
    for (;;) {
        struct cache_job job = {
            .config = {.cores = 1 + below(maker, 3), .software_prefetch = below(maker, 4)},
            .by = BY_NOTHING,
            .classify = !below(maker, 6),
            .warm_first = below(maker, 2) ? below(maker, 1000) : 0};
        for (enum level level = 0; level < LEVELS; level++)
            job.config.levels[level] = random_level(maker, level, has_default_policies);
        if (cache_config_check(&job.config, NULL))
            return job;
    }
}

TEST(short_cuts_change_nothing)
{
    for (uint32_t seed = 0; seed < 500; seed++) {
        struct maker *maker = maker_new(seed, 20000, true);
        struct cache_job job = random_job(maker);
        struct cache_model *fast = cache_model_new(NULL, &job);
        job.plain = true;
        struct cache_model *plain = cache_model_new(NULL, &job);
        for (int i = 0; i < 40; i++) {
            cache_model_feed(fast, NULL, next_batch(maker));
            cache_model_feed(plain, NULL, &maker->batch);
        }
        const struct cache_result *ours = cache_model_result(fast), *theirs = cache_model_result(plain);
        assert_true(ours->instructions > 0);
        if (memcmp(ours->levels, theirs->levels, sizeof ours->levels) != 0 ||
            memcmp(&ours->totals, &theirs->totals, sizeof ours->totals) != 0)
            fail_msg("seed %u", seed);
        for (enum level level = 0; job.classify && level < LEVEL_ITLB; level++) {
            const uint64_t *classes = ours->levels[level].classes;
            assert_int_equal(classes[0] + classes[1] + classes[2] + classes[3],
                             sum_of_kinds(ours->levels[level].misses));
        }
        cache_model_free(fast);
        cache_model_free(plain);
        maker_free(maker);
    }
}

/* The sizes lie on both sides of the width at which a set keeps a list of victims. */
TEST(reuse_agrees_with_a_fully_associative_cache)
{
    static const uint64_t sizes[] = {1, 7, 72, 128, 129, 300, 2000};
    struct maker *maker = maker_new(1, 150000, true);
    struct reuse *reuse = reuse_new(&(struct reuse_job){64, STREAM_ALL, 1, .warm_first = 500});
    struct cache_model *models[G_N_ELEMENTS(sizes)];
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        struct cache_job job = {.config.cores = 1, .by = BY_NOTHING, .warm_first = 500};
        job.config.levels[LEVEL_LLC] = (struct level_config){sizes[i], sizes[i], .line_bytes = 64};
        models[i] = cache_model_new(NULL, &job);
    }
    for (int batch = 0; batch < 600; batch++) {
        reuse_feed(reuse, next_batch(maker));
        for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
            cache_model_feed(models[i], NULL, &maker->batch);
    }
    const struct reuse_result *result = reuse_finish(reuse);
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        const struct level_counts *counts = &cache_model_result(models[i])->levels[LEVEL_LLC];
        assert_int_equal(result->accesses, sum_of_kinds(counts->accesses));
        assert_int_equal(reuse_misses(reuse, sizes[i]), sum_of_kinds(counts->misses));
        cache_model_free(models[i]);
    }
    reuse_free(reuse);
    maker_free(maker);
}

enum { LIST_LINES = 1024 };

struct list_model {
    uint64_t lines[LIST_LINES], at_distance[LIST_LINES + 1]; /* The last is of cold accesses. */
    size_t depth;
    GArray *touches; /* Of uint64_t: position, line, position, line... */
};

static void list_access(struct list_model *list, uint64_t address, uint32_t size, uint64_t position)
{
    size_t distance = 0;
    for (uint64_t line = address / 64; line <= (address + size - 1) / 64; line++) {
        size_t depth = 0;
        while (depth < list->depth && list->lines[depth] != line)
            depth++;
        distance = MAX(distance, depth == list->depth ? LIST_LINES : depth);
        list->depth += depth == list->depth;
        assert_true(list->depth < LIST_LINES);
        memmove(list->lines + 1, list->lines, depth * sizeof line);
        list->lines[0] = line;
        g_array_append_vals(list->touches, (uint64_t[]){position, line}, 2);
    }
    list->at_distance[distance]++;
}

static void check_footprint(const struct reuse_result *result, const GArray *touches)
{
    g_autoptr(GHashTable) ever = g_hash_table_new(g_int64_hash, g_int64_equal);
    const uint64_t *touch = (const uint64_t *)touches->data, *end = touch + touches->len;
    for (size_t i = 0; i < result->point_count; i++) {
        g_autoptr(GHashTable) now = g_hash_table_new(g_int64_hash, g_int64_equal);
        for (; touch < end && touch[0] < (i + 1) * result->interval; touch += 2) {
            g_hash_table_add(now, (void *)&touch[1]);
            g_hash_table_add(ever, (void *)&touch[1]);
        }
        assert_int_equal(result->points[i].working_set_bytes, 64 * g_hash_table_size(now));
        assert_int_equal(result->points[i].footprint_bytes, 64 * g_hash_table_size(ever));
    }
    assert_ptr_equal(touch, end);
}

/* Long enough that stamps are renumbered, and intervals merged, several times. */
TEST(every_distance_and_footprint_is_exact)
{
    struct maker *maker = maker_new(2, 24000, false);
    struct reuse *reuse = reuse_new(&(struct reuse_job){64, STREAM_DATA, .sample = 1});
    static struct list_model list;
    g_autoptr(GArray) touches = list.touches = g_array_new(false, false, sizeof(uint64_t));
    for (uint64_t position = 0; position < 600000; position += maker->batch.instruction_count) {
        const struct batch *batch = next_batch(maker);
        reuse_feed(reuse, batch);
        for (size_t i = 0; i < batch->accesses.count; i++)
            list_access(&list, batch->accesses.address[i] ^ batch_space_bits(batch), batch->accesses.size[i],
                        position + batch->accesses.instr[i] - batch->instr);
    }
    const struct reuse_result *result = reuse_finish(reuse);
    assert_int_equal(result->cold_accesses, list.at_distance[LIST_LINES]);
    for (size_t distance = 0; distance < LIST_LINES; distance++)
        assert_int_equal(reuse_misses(reuse, distance) - reuse_misses(reuse, distance + 1),
                         list.at_distance[distance]);
    assert_int_equal(result->interval, 8000);
    check_footprint(result, touches);
    reuse_free(reuse);
    maker_free(maker);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(short_cuts_change_nothing),
                                       cmocka_unit_test(reuse_agrees_with_a_fully_associative_cache),
                                       cmocka_unit_test(every_distance_and_footprint_is_exact)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
