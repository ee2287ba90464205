/* The encoder keeps what precedes an impossible record, and the writer survives a failed write. */
#include <errno.h>
#include <fcntl.h>

#include "model/recipe.h"
#include "sample.h"
#include "trace/replay/verify.h"
#include "unit.h"

/* Two instructions each. The first block loads a value for its second; the other is a string instruction. */
enum { LOADING = LOG_FIRST_BLOCK, STRING, UNKNOWN };

#define HEADER(id, exit, count) ((id) << 8 | (exit) << 4 | (count))

static const struct {
    const char *name;
    uint32_t header;
    uint64_t values[2];
} impossible[] = {
    {"zeros", 0, {0}},
    {"an event without a time", HEADER(EVENT_TIME, 0, 0), {0}},
    {"an event with an exit", HEADER(EVENT_TIME, 1, 1), {0}},
    {"a short state", HEADER(EVENT_STATE, 0, 2), {0}},
    {"a window without a phase", HEADER(EVENT_WINDOW, 0, 2), {0}},
    {"an unknown block", HEADER(UNKNOWN, 0, 0), {0}},
    {"an unknown exit", HEADER(LOADING, 1, 1), {0}},
    {"too few values", HEADER(LOADING, 0, 0), {0}},
    {"too many values", HEADER(LOADING, 0, 2), {0}},
    {"a cut without a count", HEADER(LOADING, LOG_EXIT_CUT, 0), {0}},
    {"a cut before the start", HEADER(LOADING, LOG_EXIT_CUT, 1), {0}},
    {"a cut past the end", HEADER(LOADING, LOG_EXIT_CUT, 2), {0, 3}},
    {"a cut with a value that was not loaded", HEADER(LOADING, LOG_EXIT_CUT, 2), {0, 1}},
    {"an endless string", HEADER(STRING, 0, 1), {STRING_MAX_BYTES + 1}},
};

static struct sample *sample_with_blocks(void)
{
    struct sample *sample = sample_new(COMPRESSION_FAST, 1);
    sample_add_straight_block(sample, 0x1000, 2, OPS(LOAD(1, RAX), ACCESS(1, READ, RAX, 4)));
    sample_add_straight_block(
        sample, 0x2000, 2, OPS(LOAD(0, RAX), OP(0, STRING, RAX, RSP, ZERO, .kind = ACCESS_WRITE, .size = 1)));
    return sample;
}

TEST(records_before_an_impossible_one_are_kept)
{
    for (size_t i = 0; i < G_N_ELEMENTS(impossible); i++) {
        struct sample *sample = sample_with_blocks();
        sample_log_state(sample, 5);
        sample_log_block(sample, LOADING, VALUES(0x88));
        sample_log(sample, impossible[i].header, impossible[i].values, impossible[i].header & 15);
        sample_log_block(sample, LOADING, VALUES(0x99));
        if (sample_end_chunk(sample, 0))
            fail_msg("%s was accepted", impossible[i].name);
        g_autofree char *rows = rows_as_text(sample_finish(sample), &(struct row_range){.count = UINT64_MAX});
        assert_string_equal(rows, "0 0 @5 I 1000+2\n0 1 @5 I 1002+2\n0 1 @5 R 88+4\n");
        sample_free(sample);
    }
}

/* The hot loop finds an edge by adding the exit to the block's place, whatever either is. */
TEST(no_wrong_header_passes_for_that_of_a_known_edge)
{
    static const uint32_t ids[] = {0, LOADING, STRING, UNKNOWN, LOG_BLOCK_LIMIT - 1};
    static const uint64_t zeros[15];
    struct sample *sample = sample_with_blocks();
    uint32_t others[3];
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        others[i] = sample_add_straight_block(sample, 0x3000 + i, 1, NO_OPS);
    for (size_t i = 0; i < G_N_ELEMENTS(ids) * 16 * 3; i++) {
        uint32_t id = ids[i / 48] == UNKNOWN ? others[2] + 1 : ids[i / 48], exit = i / 3 % 16,
                 count = i % 3 * (i % 3 == 2 ? 7 : 1);
        sample_log_state(sample, 5); /* This chunk leaves more edges behind than the next has. */
        for (size_t k = 0; k < G_N_ELEMENTS(others); k++)
            sample_log_block(sample, others[k], NO_VALUES);
        assert_true(sample_end_chunk(sample, 0));
        sample_log_state(sample, 5);
        sample_log_block(sample, LOADING, VALUES(0x88));
        sample_log_block(sample, LOADING, VALUES(0x88));
        sample_log(sample, HEADER(id, exit, count), zeros, count);
        assert_int_equal(sample_end_chunk(sample, 0),
                         (id == LOADING || id == STRING) && exit == 0 && count == 1);
    }
    struct verification result;
    trace_verify(sample_finish(sample), 1, &result);
    assert_int_equal(result.problems->len, 0);
    verification_clear(&result);
    sample_free(sample);
}

TEST(a_log_must_start_with_the_state)
{
    struct sample *sample = sample_with_blocks();
    assert_true(sample_end_chunk(sample, 0));
    sample_log_block(sample, LOADING, VALUES(0x88));
    assert_false(sample_end_chunk(sample, 0));
    sample_log_event(sample, EVENT_TIME, VALUES(1));
    assert_false(sample_end_chunk(sample, 0));
    assert_int_equal(trace_info(sample_finish(sample))->chunk_count, 0);
    sample_free(sample);
}

TEST(a_huge_string_is_counted_without_being_listed)
{
    struct sample *sample = sample_with_blocks();
    sample_log_state(sample, 5);
    sample_log_block(sample, STRING, VALUES(STRING_MAX_BYTES));
    assert_true(sample_end_chunk(sample, 0));
    struct verification result;
    trace_verify(sample_finish(sample), 1, &result);
    assert_int_equal(result.problems->len, 0);
    assert_int_equal(result.counts.writes, STRING_MAX_BYTES);
    verification_clear(&result);
    g_autofree char *rows = rows_as_text(sample->trace, &(struct row_range){.from = 1, .count = 1});
    assert_string_equal(rows, "0 1 @5 I 2002+2\n");
    sample_free(sample);
}

struct heard {
    unsigned runs, samples, odd_samples;
};

static void hear_count(void *context, G_GNUC_UNUSED const struct block *block, G_GNUC_UNUSED unsigned exit,
                       uint32_t runs)
{
    ((struct heard *)context)->runs += runs;
}

static void hear_successor(G_GNUC_UNUSED void *context, const struct block *block, unsigned exit,
                           const struct block *next)
{
    assert_ptr_equal(block, next);
    assert_int_equal(exit, 0);
}

static void hear_values(void *context, const struct block *block, const uint64_t *values, unsigned count)
{
    struct heard *heard = context;
    assert_int_equal(block->pc, 0x1000);
    assert_int_equal(count, 1);
    assert_in_range(values[0], 0x88, 0x89);
    heard->samples++;
    heard->odd_samples += values[0] % 2;
}

TEST(the_profile_counts_all_records_and_samples_each_turn_of_a_loop)
{
    enum { RECORDS = 50000 };
    struct sample *sample = sample_with_blocks();
    sample_log_state(sample, 5);
    for (uint64_t i = 0; i < RECORDS; i++)
        sample_log_block(sample, LOADING, VALUES(0x88 + i % 2));
    assert_true(sample_end_chunk(sample, 0));
    struct heard heard = {0};
    encoder_profile(sample->encoder, &(struct profile_listener){hear_count, hear_successor}, &heard);
    encoder_profile_values(sample->encoder, hear_values, &heard);
    assert_int_equal(heard.runs, RECORDS);
    assert_in_range(heard.samples, RECORDS / 80, RECORDS / 40);
    assert_in_range(heard.odd_samples, heard.samples / 3, heard.samples * 2 / 3);
    sample_finish(sample);
    sample_free(sample);
}

TEST(verify_names_events_that_cannot_be)
{
    static const struct {
        bool has_windows;
        enum event_type type;
        uint64_t values[4];
        const char *problem;
    } cases[] = {
        {false, EVENT_VALUE, {0, 0}, "names a site that the trace lacks"},
        {false, EVENT_ALLOCATE, {0, 16, 16, ALLOCATORS}, "unknown allocator"},
        {false, EVENT_WINDOW, {0, 0, PHASE_RUN}, "the recording has none"},
        {true, EVENT_WINDOW, {0, 0, PHASE_GAP}, "2 instructions of thread 100 lie in no window"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct sample *sample = sample_new_with(COMPRESSION_FAST, 1, cases[i].has_windows);
        sample_log_state(sample, 5);
        sample_log_event(sample, cases[i].type, cases[i].values, G_N_ELEMENTS(cases[i].values));
        sample_log_block(sample, sample_add_straight_block(sample, 0x1000, 2, NO_OPS), NO_VALUES);
        assert_true(sample_end_chunk(sample, 0));
        struct verification result;
        trace_verify(sample_finish(sample), 1, &result);
        assert_int_equal(result.problems->len, 1);
        assert_non_null(strstr(result.problems->pdata[0], cases[i].problem));
        verification_clear(&result);
        sample_free(sample);
    }
}

TEST(the_writer_remembers_a_full_disk)
{
    int fd = open("/dev/full", O_WRONLY | O_CLOEXEC);
    assert_true(fd >= 0);
    struct writer *writer = writer_open(fd, &(struct recording){.producer = "sample"});
    writer_add_note(writer, NO_IMAGE, 0, "lost");
    g_autoptr(GError) early = NULL;
    g_autoptr(GError) late = NULL;
    assert_false(writer_check(writer, &early));
    assert_string_equal(early->message, g_strerror(ENOSPC));
    uint64_t size_bytes;
    assert_false(writer_close(writer, true, &size_bytes, &late));
    assert_true(g_error_matches(late, ERROR_DOMAIN, ERROR_FILE));
    assert_string_equal(late->message, g_strerror(ENOSPC));
    assert_int_equal(size_bytes, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_before_an_impossible_one_are_kept),
        cmocka_unit_test(no_wrong_header_passes_for_that_of_a_known_edge),
        cmocka_unit_test(a_log_must_start_with_the_state),
        cmocka_unit_test(a_huge_string_is_counted_without_being_listed),
        cmocka_unit_test(the_profile_counts_all_records_and_samples_each_turn_of_a_loop),
        cmocka_unit_test(verify_names_events_that_cannot_be),
        cmocka_unit_test(the_writer_remembers_a_full_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
