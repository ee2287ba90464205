/* The structures that keep cost in step with processes, threads and library loads, each held against a plain
 * one. */
#include "analysis/cache/cache.h"
#include "analysis/races/detector/clock.h"
#include "analysis/reuse/reuse.h"
#include "arch/access_variant.h"
#include "sample.h"
#include "symbols/load_ranges.h"
#include "unit.h"

static uint32_t below(GRand *random, uint32_t limit)
{
    return (uint32_t)g_rand_int_range(random, 0, (int32_t)limit);
}

TEST(clocks_that_share_pages_agree_with_arrays)
{
    enum { CLOCKS = 6, SLOTS = 4 * PAGE_SLOTS };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct clock clocks[CLOCKS] = {0};
    uint64_t plain[CLOCKS][SLOTS] = {0};
    for (uint32_t now = 1; now < 5000; now++) {
        uint32_t own = below(random, CLOCKS), other = below(random, CLOCKS), choice = below(random, 40);
        uint32_t slot = below(random, SLOTS);
        if (choice == 0) {
            clock_clear(&clocks[own]);
            memset(plain[own], 0, sizeof plain[own]);
        } else if (choice < 4) {
            clock_set(&clocks[own], slot, plain[own][slot] = below(random, now));
        } else if (choice < 20) {
            clock_learn(&clocks[own], epoch_of(slot, plain[own][slot] = now));
        } else {
            clock_join(&clocks[own], &clocks[other]);
            for (slot = 0; slot < SLOTS; slot++)
                plain[own][slot] = MAX(plain[own][slot], plain[other][slot]);
        }
        for (slot = 0; slot < SLOTS; slot++)
            assert_int_equal(clock_time(&clocks[other], slot), plain[other][slot]);
    }
    for (unsigned i = 0; i < CLOCKS; i++)
        clock_clear(&clocks[i]);
}

enum { LOADS = 400, LOAD_SPAN_BYTES = 1 << 22 };

static void write_loads(struct writer *writer, GRand *random, struct load_range *loads)
{
    for (uint32_t i = 0; i < LOADS; i++) {
        uint64_t size_bytes = 1 + below(random, 1U << (8 + i % 13)), bias = below(random, LOAD_SPAN_BYTES);
        uint32_t module =
            writer_add_module(writer, &(struct module){"/lib", .start = 16, .end = 16 + size_bytes});
        loads[i] = (struct load_range){bias + 16, size_bytes, 2 * (uint64_t)i, UINT64_MAX, bias, 0, module};
        writer_add_mapping(writer, &(struct mapping){0, module, bias, loads[i].from_ns, true});
        struct load_range *gone = &loads[i - below(random, MIN(i, 4) + 1)];
        if (gone->until_ns != UINT64_MAX)
            continue;
        gone->until_ns = loads[i].from_ns + below(random, 3);
        writer_add_mapping(writer, &(struct mapping){0, gone->module, gone->bias, gone->until_ns, false});
    }
}

static uint32_t module_of(const struct load_range *load_range)
{
    return load_range ? load_range->module : NO_MODULE;
}

TEST(modules_are_found_as_in_a_list_of_all_loads)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct sample *sample = sample_new(COMPRESSION_FAST, 0);
    struct load_range loads[LOADS];
    write_loads(sample->writer, random, loads);
    struct load_ranges *load_ranges = load_ranges_new(sample_finish(sample));
    for (int question = 0; question < 20000; question++) {
        const struct load_range *near = &loads[below(random, LOADS)], *latest = NULL, *first = NULL;
        uint64_t address = near->start - 1 + below(random, 2) * near->size_bytes + below(random, 2);
        uint64_t time_ns = near->from_ns - MIN(near->from_ns, 4) + below(random, 20);
        for (const struct load_range *load = loads; load < loads + LOADS; load++) {
            bool holds = address - load->start < load->size_bytes && time_ns <= load->until_ns;
            latest = holds && time_ns >= load->from_ns ? load : latest;
            first = holds && !first ? load : first;
        }
        assert_int_equal(module_of(load_ranges_at(load_ranges, 0, time_ns, address)), module_of(latest));
        assert_int_equal(module_of(load_ranges_from(load_ranges, 0, time_ns, address)), module_of(first));
    }
    load_ranges_free(load_ranges);
    sample_free(sample);
}

enum { CHILDREN = 120, ACCESSES = 2000 };

/* Space 0 lives throughout, and comes back to its lines between two children. Each child has a few batches.
 */
static void play_processes(bool names_ends, void (*feed)(void *model, const struct batch *batch), void *model)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint64_t address[ACCESSES], instr[ACCESSES] = {0};
    uint32_t size[ACCESSES];
    uint8_t kind[ACCESSES], variant[ACCESSES];
    struct batch batch = {.instr = 1,
                          .accesses.address = address,
                          .accesses.instr = instr,
                          .accesses.size = size,
                          .accesses.kind = kind,
                          .accesses.variant = variant};
    for (uint32_t turn = 0; turn < 3 * CHILDREN; turn++) {
        batch.thread = batch.image = batch.space = turn % 3 ? turn / 3 + 1 : 0;
        batch.memory.has_ended_space = names_ends && batch.space > 1 && turn % 3 == 2;
        batch.memory.ended_space = batch.space - 1;
        batch.accesses.count = batch.space ? ACCESSES : ACCESSES / 20;
        for (size_t i = 0; i < batch.accesses.count; i++) {
            address[i] = 64 * (uint64_t)below(random, 3000);
            size[i] = 8;
            kind[i] = variant[i] = below(random, 100) ? ACCESS_READ + below(random, 2) : ACCESS_FLUSH;
        }
        feed(model, &batch);
    }
}

static void feed_reuse(void *reuse, const struct batch *batch)
{
    reuse_feed(reuse, batch);
}

TEST(reuse_distances_are_the_same_without_the_lines_of_ended_processes)
{
    struct reuse *both[2];
    struct reuse_result results[2];
    for (int i = 0; i < 2; i++) {
        both[i] = reuse_new(&(struct reuse_job){64, STREAM_DATA, .sample = 1});
        play_processes(i, feed_reuse, both[i]);
        results[i] = *reuse_finish(both[i]);
    }
    assert_true(results[0].enough_lines > 200000);
    assert_int_equal(results[1].enough_lines, results[0].enough_lines);
    assert_int_equal(results[1].footprint_bytes, results[0].footprint_bytes);
    for (uint64_t lines = 0; lines <= results[0].enough_lines; lines++)
        assert_int_equal(reuse_misses(both[1], lines), reuse_misses(both[0], lines));
    reuse_free(both[0]);
    reuse_free(both[1]);
}

static void feed_cache(void *model, const struct batch *batch)
{
    cache_model_feed(model, NULL, batch);
}

TEST(classes_of_misses_are_the_same_without_the_lines_of_ended_processes)
{
    struct cache_job job = {.config.cores = 1, .by = BY_NOTHING, .classify = true};
    job.config.levels[LEVEL_L1D] = (struct level_config){.lines = 64, .ways = 4, .line_bytes = 64};
    struct level_counts counts[2];
    for (int i = 0; i < 2; i++) {
        struct cache_model *model = cache_model_new(NULL, &job);
        play_processes(i, feed_cache, model);
        counts[i] = cache_model_result(model)->levels[LEVEL_L1D];
        cache_model_free(model);
    }
    assert_true(counts[0].classes[MISS_COLD] > 200000 && counts[0].classes[MISS_CAPACITY] > 0);
    assert_memory_equal(&counts[1], &counts[0], sizeof *counts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clocks_that_share_pages_agree_with_arrays),
        cmocka_unit_test(modules_are_found_as_in_a_list_of_all_loads),
        cmocka_unit_test(reuse_distances_are_the_same_without_the_lines_of_ended_processes),
        cmocka_unit_test(classes_of_misses_are_the_same_without_the_lines_of_ended_processes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
