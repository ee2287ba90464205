/* test_paths.c: the path profile against a plain cut. A program is a string with a letter for each block, and
 * is fed in superblocks and batches of random sizes. */
#include "unit.h"

#include <string.h>

#include "analysis/flow/strata.h"

enum { BLOCK_INSTRUCTIONS = 3, BLOCK_SPACING = 16, THREADS = 3 };

struct feeder {
    struct path_profile *profile;
    struct path_profile *counts; /* Of the same batches, without their order. */
    GRand *random;
    GHashTable *superblocks;
    GString *passes[THREADS]; /* "ABC@0 ABC@9 " */
    uint64_t instr[THREADS];
};

static void append_letters(GString *text, const struct path_profile *profile, const struct path *path)
{
    for (uint32_t i = 0; i < path->length; i++) {
        const struct basic_block *block = basic_block(&profile->blocks, path->items[i]);
        char letter = (char)(block->at.address / BLOCK_SPACING);
        g_string_append_c(text,
                          block->instruction_count == BLOCK_INSTRUCTIONS ? letter : g_ascii_tolower(letter));
    }
}

static void note_pass(void *context, const struct path_pass *pass)
{
    struct feeder *feeder = context;
    for (uint64_t i = 0; i < pass->repeats; i++) {
        append_letters(feeder->passes[pass->thread], feeder->profile, pass->path);
        g_string_append_printf(feeder->passes[pass->thread], "@%" G_GUINT64_FORMAT " ",
                               pass->instr + i * pass->path->instructions);
    }
}

static void feeder_start(struct feeder *feeder, uint32_t seed)
{
    *feeder = (struct feeder){
        .profile = path_profile_new(
            &arch_x86_64, &(struct path_options){.strata = true, .on_pass = note_pass, .context = feeder}),
        .counts = path_profile_new(&arch_x86_64, &(struct path_options){0}),
        .random = g_rand_new_with_seed(seed),
        .superblocks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    for (int i = 0; i < THREADS; i++)
        feeder->passes[i] = g_string_new(NULL);
}

static void feeder_free(struct feeder *feeder)
{
    path_profile_finish(feeder->counts);
    assert_int_equal(feeder->counts->paths.paths->len, feeder->profile->paths.paths->len);
    for (guint id = 0; id < feeder->counts->paths.paths->len; id++) {
        const struct path *path = path_profile_path(feeder->profile, id);
        const struct path *counted = path_profile_path(feeder->counts, id);
        g_autoptr(GString) letters = g_string_new(NULL);
        g_autoptr(GString) counted_letters = g_string_new(NULL);
        append_letters(letters, feeder->profile, path);
        append_letters(counted_letters, feeder->counts, counted);
        assert_string_equal(counted_letters->str, letters->str);
        assert_int_equal(counted->count, path->count);
    }
    path_profile_free(feeder->counts);
    path_profile_free(feeder->profile);
    g_rand_free(feeder->random);
    g_hash_table_unref(feeder->superblocks);
    for (int i = 0; i < THREADS; i++)
        g_string_free(feeder->passes[i], true);
}

static int32_t pc_of(const char *letters, size_t instruction)
{
    return letters[instruction / BLOCK_INSTRUCTIONS] * BLOCK_SPACING +
           (int32_t)(instruction % BLOCK_INSTRUCTIONS);
}

static struct run make_run(struct feeder *feeder, const char *letters, size_t from, size_t count)
{
    static const uint8_t code[BLOCK_MAX_INSTRUCTIONS];
    g_autofree char *key =
        g_strdup_printf("%zu %zu %.*s", from % BLOCK_INSTRUCTIONS, count,
                        (int)(count / BLOCK_INSTRUCTIONS + 2), letters + from / BLOCK_INSTRUCTIONS);
    struct block *block = g_hash_table_lookup(feeder->superblocks, key);
    if (block)
        return (struct run){.block = block, .count = (uint8_t)count};
    block = g_malloc0(sizeof *block + count * sizeof(struct instruction));
    struct instruction *instructions = (struct instruction *)(block + 1);
    uint32_t number = g_hash_table_size(feeder->superblocks);
    *block = (struct block){.id = number,
                            .shape = number,
                            .pc = pc_of(letters, from),
                            .instructions = instructions,
                            .code = code};
    for (size_t i = 0; i < count; i++) {
        bool is_last = (from + i + 1) % BLOCK_INSTRUCTIONS == 0;
        instructions[i] = (struct instruction){pc_of(letters, from + i) - pc_of(letters, from), (uint16_t)i,
                                               1, is_last ? TRANSFER_JUMP : TRANSFER_NONE};
    }
    g_hash_table_insert(feeder->superblocks, g_steal_pointer(&key), block);
    return (struct run){.block = block, .count = (uint8_t)count};
}

static void feed_batch(struct feeder *feeder, const struct batch *batch)
{
    path_profile_add(feeder->profile, batch);
    path_profile_add(feeder->counts, batch);
}

/* Instructions `from` up to `end` of the program. */
static void feed(struct feeder *feeder, uint32_t thread, const char *letters, size_t from, size_t end)
{
    while (from < end) {
        struct run runs[8];
        struct batch batch = {
            .thread = thread, .instr = feeder->instr[thread], .in_function = true, .flow.runs = runs};
        size_t run_count = g_rand_int_range(feeder->random, 1, G_N_ELEMENTS(runs) + 1);
        while (batch.flow.run_count < run_count && from < end) {
            size_t count = g_rand_int_range(feeder->random, 1, g_rand_boolean(feeder->random) ? 5 : 80);
            count = MIN(count, end - from);
            runs[batch.flow.run_count++] = make_run(feeder, letters, from, count);
            batch.instruction_count += count;
            from += count;
        }
        feeder->instr[thread] += batch.instruction_count;
        feed_batch(feeder, &batch);
    }
}

static void feed_all(struct feeder *feeder, const char *letters)
{
    feed(feeder, 0, letters, 0, strlen(letters) * BLOCK_INSTRUCTIONS);
}

static void feed_event(struct feeder *feeder, struct event event)
{
    feed_batch(feeder,
               &(struct batch){
                   .instr = feeder->instr[0], .in_function = true, .type = BATCH_EVENT, .event = &event});
}

static void feed_signal(struct feeder *feeder, uint64_t pc)
{
    feed_event(feeder, (struct event){.type = EVENT_SIGNAL,
                                      .signal = {.number = 10, .interrupted_pc = pc, .handler = 1}});
}

static void feed_return(struct feeder *feeder, uint64_t pc)
{
    feed_event(feeder, (struct event){.type = EVENT_SIGNAL_RETURN, .signal_return.pc = pc});
}

static void expect_passes(struct feeder *feeder, const char *expected)
{
    path_profile_finish(feeder->profile);
    assert_string_equal(feeder->passes[0]->str, expected);
    assert_int_equal(feeder->profile->instructions, feeder->instr[0]);
    feeder_free(feeder);
}

TEST(a_path_ends_before_a_repeat)
{
    struct feeder feeder;
    feeder_start(&feeder, 1);
    feed_all(&feeder, "ABCABDB");
    expect_passes(&feeder, "ABC@0 ABD@9 B@18 ");
}

TEST(a_block_that_is_cut_short_can_repeat)
{
    struct feeder feeder;
    feeder_start(&feeder, 1);
    feed(&feeder, 0, "ABA", 0, 8);
    expect_passes(&feeder, "AB@0 a@6 ");
}

TEST(an_interrupted_path_goes_on_after_the_handler)
{
    static const char *const expected[] = {"HI@3 AB@0 AB@12 ", "HI@4 AB@0 AB@12 ", "HI@5 AB@0 AB@12 ",
                                           "HI@6 AB@0 AB@12 ", "HI@7 AB@0 AB@6 "};
    for (size_t at = 3; at <= 7; at++) {
        struct feeder feeder;
        feeder_start(&feeder, at);
        feed(&feeder, 0, "ABAB", 0, at);
        feed_signal(&feeder, pc_of("ABAB", at));
        feed_all(&feeder, "HI");
        feed_return(&feeder, pc_of("ABAB", at));
        feed(&feeder, 0, "ABAB", at, 12);
        expect_passes(&feeder, expected[at - 3]);
    }
}

TEST(a_handler_that_returns_elsewhere_ends_the_path)
{
    struct feeder feeder;
    feeder_start(&feeder, 1);
    feed(&feeder, 0, "AB", 0, 4);
    feed_signal(&feeder, pc_of("AB", 4));
    feed_all(&feeder, "H");
    feed_return(&feeder, pc_of("C", 0));
    feed_all(&feeder, "CD");
    expect_passes(&feeder, "H@4 Ab@0 CD@7 ");
}

TEST(handlers_that_never_return_do_not_pile_up)
{
    struct feeder feeder;
    feeder_start(&feeder, 1);
    for (int i = 0; i < 100; i++) {
        feed_all(&feeder, "AB");
        feed_signal(&feeder, 1);
    }
    assert_int_equal(path_profile_path(feeder.profile, 0)->count, 100 - TRACKS_MAX_WAITING);
    path_profile_finish(feeder.profile);
    assert_int_equal(feeder.profile->passes, 100);
    feeder_free(&feeder);
}

TEST(a_gap_ends_a_path)
{
    struct feeder feeder;
    feeder_start(&feeder, 1);
    feed_all(&feeder, "AB");
    feed_event(&feeder, (struct event){.type = EVENT_WINDOW, .window.phase = PHASE_GAP});
    feed_all(&feeder, "CD");
    expect_passes(&feeder, "AB@0 CD@6 ");
}

static char *plain_cut(const char *letters)
{
    GString *text = g_string_new(NULL);
    for (size_t start = 0, end = 0; letters[start]; start = end) {
        while (letters[end] && !memchr(letters + start, letters[end], end - start))
            end++;
        g_string_append_printf(text, "%.*s@%zu ", (int)(end - start), letters + start,
                               start * BLOCK_INSTRUCTIONS);
    }
    return g_string_free(text, false);
}

static char *random_loops(GRand *random, size_t length, int alphabet)
{
    GString *letters = g_string_new(NULL);
    while (letters->len < length) {
        char body[12] = "";
        for (int i = g_rand_int_range(random, 0, sizeof body - 1); i >= 0; i--)
            body[i] = (char)g_rand_int_range(random, 'A', 'A' + alphabet);
        for (int i = g_rand_int_range(random, 1, 9); i > 0; i--)
            g_string_append(letters, body);
    }
    return g_string_free(g_string_truncate(letters, length), false);
}

TEST(random_threads_agree_with_the_plain_cut)
{
    enum { BLOCKS = 12000, INSTRUCTIONS = BLOCKS * BLOCK_INSTRUCTIONS };
    for (uint32_t seed = 0; seed < 6; seed++) {
        struct feeder feeder;
        feeder_start(&feeder, seed);
        char *letters[THREADS];
        for (int i = 0; i < THREADS; i++)
            letters[i] = random_loops(feeder.random, BLOCKS, seed % 2 ? 3 : 26);
        for (uint64_t done = 0; done < THREADS * INSTRUCTIONS;) {
            uint32_t thread = g_rand_int_range(feeder.random, 0, THREADS);
            size_t from = feeder.instr[thread], turn = g_rand_int_range(feeder.random, 1, 30000 >> 2 * seed);
            feed(&feeder, thread, letters[thread], from, MIN(from + turn, INSTRUCTIONS));
            done += feeder.instr[thread] - from;
        }
        path_profile_finish(feeder.profile);
        for (int i = 0; i < THREADS; i++) {
            g_autofree char *expected = plain_cut(letters[i]);
            assert_string_equal(feeder.passes[i]->str, expected);
            g_free(letters[i]);
        }
        g_autoptr(GArray) strata = strata_rank(feeder.profile, 0);
        uint64_t in_strata = 0;
        for (guint i = 0; i < strata->len; i++)
            in_strata += g_array_index(strata, struct ranked_path, i).instructions;
        assert_int_equal(in_strata, THREADS * INSTRUCTIONS);
        feeder_free(&feeder);
    }
}

TEST(counts_survive_when_shortcuts_rest_and_start_afresh)
{
    enum { LETTERS = 26, BATCHES = 2400, RUNS = 1000 };
    struct feeder feeder;
    feeder_start(&feeder, 1);
    path_profile_free(feeder.profile);
    feeder.profile = path_profile_new(&arch_x86_64, &(struct path_options){.strata = true});
    struct run choices[LETTERS], runs[RUNS];
    for (int i = 0; i < LETTERS; i++)
        choices[i] = make_run(&feeder, (char[]){(char)('A' + i), 0}, 0, BLOCK_INSTRUCTIONS);
    for (uint64_t batch = 0; batch < BATCHES; batch++) {
        /* Rare surprises fill the table while it still pays; then they make it lose. */
        int surprises = batch < BATCHES * 3 / 4 ? 16 : RUNS / 4;
        for (int i = 0; i < RUNS; i++)
            runs[i] = choices[i % 12];
        for (int i = 0; i < surprises; i++)
            runs[g_rand_int_range(feeder.random, 0, RUNS)] =
                choices[g_rand_int_range(feeder.random, 0, LETTERS)];
        feed_batch(&feeder, &(struct batch){.instr = batch * RUNS * BLOCK_INSTRUCTIONS,
                                            .in_function = true,
                                            .instruction_count = RUNS * BLOCK_INSTRUCTIONS,
                                            .flow.run_count = RUNS,
                                            .flow.runs = runs});
    }
    path_profile_finish(feeder.profile);
    assert_int_equal(feeder.profile->instructions, BATCHES * RUNS * BLOCK_INSTRUCTIONS);
    feeder_free(&feeder);
}

TEST(rotations_are_one_cycle_but_other_orders_are_not)
{
    struct feeder feeder;
    feeder_start(&feeder, 1);
    feed_all(&feeder, "ABCABCBCABCABCAACB");
    path_profile_finish(feeder.profile);
    size_t groups = 0;
    g_autoptr(GArray) cycles = path_profile_rank_cycles(feeder.profile, 1, &groups);
    const struct ranked_path *first = &g_array_index(cycles, struct ranked_path, 0);
    assert_int_equal(groups, 2);
    assert_int_equal(cycles->len, 1);
    assert_int_equal(first->count, 5);
    assert_int_equal(first->rotations->len, 2);
    assert_int_equal(first->path->count, 3);
    feeder_free(&feeder);
}

TEST(a_stratum_takes_an_inner_loop_as_one_step)
{
    struct feeder feeder;
    feeder_start(&feeder, 1);
    feed_all(&feeder, "BCA"
                      "BBB"
                      "BCA"
                      "BBBBB"
                      "BCA");
    path_profile_finish(feeder.profile);
    g_autoptr(GArray) strata = strata_rank(feeder.profile, 0);
    const struct ranked_path *first = &g_array_index(strata, struct ranked_path, 0);
    assert_int_equal(strata->len, 2);
    assert_int_equal(first->count, 2);
    assert_memory_equal(strata_repeats(feeder.profile->strata, first->path), ((uint64_t[]){2, 8}),
                        2 * sizeof(uint64_t));
    feeder_free(&feeder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_ends_before_a_repeat),
        cmocka_unit_test(a_block_that_is_cut_short_can_repeat),
        cmocka_unit_test(an_interrupted_path_goes_on_after_the_handler),
        cmocka_unit_test(a_handler_that_returns_elsewhere_ends_the_path),
        cmocka_unit_test(handlers_that_never_return_do_not_pile_up),
        cmocka_unit_test(a_gap_ends_a_path),
        cmocka_unit_test(random_threads_agree_with_the_plain_cut),
        cmocka_unit_test(counts_survive_when_shortcuts_rest_and_start_afresh),
        cmocka_unit_test(rotations_are_one_cycle_but_other_orders_are_not),
        cmocka_unit_test(a_stratum_takes_an_inner_loop_as_one_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
