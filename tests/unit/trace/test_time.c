/* The times that instructions get, and the merge that follows from them. */
#include <inttypes.h>

#include "sample.h"
#include "scan/scan.h"
#include "unit.h"

enum { LOCK = 0x500, OTHER = 0x600 };

/* One instruction each. An atomic's values are its address, the stamps, what it read and what it expected;
 * its operand is 1. */
struct program {
    struct sample *sample;
    uint32_t nothing, store, atomic[ATOMIC_FORMS];
};

static struct program program_new(unsigned thread_count)
{
    struct program program = {.sample = sample_new(COMPRESSION_FAST, thread_count)};
    program.nothing = sample_add_straight_block(program.sample, 0x1000, 1, NO_OPS);
    program.store =
        sample_add_straight_block(program.sample, 0x2000, 1, OPS(LOAD(0, RBX), ACCESS(0, WRITE, RBX, 4)));
    for (unsigned form = 0; form < ATOMIC_FORMS; form++) {
        program.atomic[form] = sample_add_straight_block(
            program.sample, 0x3000, 1,
            OPS(LOAD(0, RBX), LOAD(0, TEMP), OP(0, STAMP, ZERO, TEMP, ZERO, .kind = STAMP_BEFORE),
                ACCESS(0, READ, RBX, 4), ACCESS(0, WRITE, RBX, 4), LOAD(0, TEMP),
                OP(0, STAMP, ZERO, TEMP, ZERO, .kind = STAMP_AFTER), LOAD(0, RAX), LOAD(0, RCX),
                OP(0, ADD, RDX, ZERO, ZERO, .constant = 1),
                OP(0, ATOMIC, RCX, RAX, RDX, .kind = (uint8_t)form, .size = 4)));
    }
    return program;
}

static void run_nothing(const struct program *program, unsigned count)
{
    while (count--)
        sample_log_block(program->sample, program->nothing, NO_VALUES);
}

static void end_at(const struct program *program, uint32_t thread, uint64_t ticks)
{
    sample_log_event(program->sample, EVENT_TIME, VALUES(ticks));
    assert_true(sample_end_chunk(program->sample, thread));
}

/* Checks the times of the merged fetches, each behind a letter for its thread, and frees the program. */
static void expect_times(const struct program *program, const char *expected)
{
    struct trace *trace = sample_finish(program->sample);
    struct row_reader merge = select_rows(trace, NO_THREAD, &(struct row_range){.count = UINT64_MAX});
    g_autoptr(GString) text = g_string_new(NULL);
    for (const struct row *row; (row = rows_next(merge.rows));) {
        if (row->kind == ACCESS_FETCH)
            g_string_append_printf(text, "%s%c%" PRIu64, text->len ? " " : "", "ab"[row->thread],
                                   row -> time_ns);
    }
    assert_string_equal(text->str, expected);
    row_reader_close(merge);
    sample_free(program->sample);
}

TEST(time_is_spread_between_events_and_never_goes_back)
{
    struct program program = program_new(1);
    sample_log_state(program.sample, 100);
    run_nothing(&program, 4);
    end_at(&program, 0, 200);
    sample_log_state(program.sample, 150);
    run_nothing(&program, 2);
    end_at(&program, 0, 300);
    expect_times(&program, "a100 a125 a150 a175 a200 a250");
}

TEST(the_latest_clock_converts_ticks)
{
    struct program program = program_new(1);
    sample_log_state(program.sample, 300);
    run_nothing(&program, 2);
    end_at(&program, 0, 900);
    writer_add_clock(program.sample->writer, 3000, 1000);
    expect_times(&program, "a100 a200");
}

TEST(a_system_call_is_dated_at_its_event_and_what_follows_at_its_result)
{
    struct program program = program_new(1);
    sample_log_state(program.sample, 100);
    run_nothing(&program, 3);
    sample_log_event(program.sample, EVENT_SYSCALL, VALUES(200, 0));
    sample_log_event(program.sample, EVENT_SYSCALL_RESULT, VALUES(900, 0));
    run_nothing(&program, 2);
    end_at(&program, 0, 1000);
    expect_times(&program, "a100 a150 a200 a900 a950");
}

TEST(nothing_is_spread_over_the_time_that_a_thread_was_off_its_processor)
{
    struct program program = program_new(2);
    sample_log_state(program.sample, 100);
    run_nothing(&program, 2);
    sample_log_event(program.sample, EVENT_TIME, VALUES(200));
    run_nothing(&program, 4);
    sample_log_event(program.sample, EVENT_TIME, VALUES(900, true));
    run_nothing(&program, 2);
    end_at(&program, 0, 1000);
    sample_log_state(program.sample, 300);
    run_nothing(&program, 2);
    end_at(&program, 1, 800);
    expect_times(&program, "a100 a150 a200 b300 b550 a899 a899 a899 a900 a950");
}

TEST(a_preemption_leaves_each_heap_block_a_time_of_its_own)
{
    struct program program = program_new(1);
    sample_log_state(program.sample, 100);
    run_nothing(&program, 3);
    sample_log_event(program.sample, EVENT_RELEASE, VALUES(0, OTHER));
    run_nothing(&program, 2);
    sample_log_event(program.sample, EVENT_TIME, VALUES(500, true));
    run_nothing(&program, 3);
    sample_log_event(program.sample, EVENT_TIME, VALUES(900, true));
    end_at(&program, 0, 900);
    expect_times(&program, "a100 a496 a497 a498 a499 a500 a899 a899");
}

TEST(a_lock_that_was_released_before_a_preemption_is_released_in_time)
{
    struct program program = program_new(2);
    sample_log_state(program.sample, 100);
    sample_log_block(program.sample, program.atomic[ATOMIC_EXCHANGE], VALUES(LOCK, 110, 120, 0, 0));
    run_nothing(&program, 2);
    sample_log_block(program.sample, program.store, VALUES(LOCK));
    run_nothing(&program, 2);
    sample_log_event(program.sample, EVENT_TIME, VALUES(900, true));
    end_at(&program, 0, 900);
    sample_log_state(program.sample, 300);
    sample_log_block(program.sample, program.atomic[ATOMIC_EXCHANGE], VALUES(LOCK, 310, 320, 0, 0));
    end_at(&program, 1, 800);
    expect_times(&program, "a120 a120 a120 a120 b320 a899 a899");
}

TEST(an_atomic_is_dated_late_only_if_it_looks_like_an_acquire)
{
    static const char early[] = "a100 a200 a300", late[] = "a100 a300 a300";
    static const struct {
        enum atomic_form form;
        uint64_t read, expected;
        const char *times;
    } cases[] = {
        {ATOMIC_OTHER, 1, 0, late},     {ATOMIC_EXCHANGE, 0, 0, late},
        {ATOMIC_EXCHANGE, 1, 1, early}, {ATOMIC_EXCHANGE, UINT64_C(1) << 32, 0, late},
        {ATOMIC_ADD, 2, 0, early},      {ATOMIC_COMPARE, 7, 7, late},
        {ATOMIC_COMPARE, 7, 6, early},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct program program = program_new(1);
        sample_log_state(program.sample, 100);
        run_nothing(&program, 1);
        sample_log_block(program.sample, program.atomic[cases[i].form],
                         VALUES(LOCK, 200, 300, cases[i].read, cases[i].expected));
        run_nothing(&program, 1);
        end_at(&program, 0, 400);
        expect_times(&program, cases[i].times);
    }
}

TEST(stamps_of_zero_are_ignored)
{
    struct program program = program_new(1);
    sample_log_state(program.sample, 100);
    sample_log_block(program.sample, program.atomic[ATOMIC_EXCHANGE], VALUES(LOCK, 0, 0, 0, 0));
    sample_log_block(program.sample, program.store, VALUES(LOCK));
    end_at(&program, 0, 400);
    expect_times(&program, "a100 a250");
}

TEST(a_killed_thread_keeps_its_last_stamps)
{
    struct program program = program_new(1);
    sample_log_state(program.sample, 100);
    sample_log_block(program.sample, program.atomic[ATOMIC_EXCHANGE], VALUES(LOCK, 200, 300, 0, 0));
    run_nothing(&program, 1);
    assert_true(sample_end_chunk(program.sample, 0));
    expect_times(&program, "a300 a300");
}

TEST(critical_sections_under_a_spin_lock_do_not_overlap)
{
    struct program program = program_new(2);
    for (uint32_t thread = 0; thread < 2; thread++) {
        sample_log_state(program.sample, 100);
        sample_log_block(program.sample, program.atomic[ATOMIC_EXCHANGE],
                         VALUES(LOCK, 110, 210 - 10 * thread, 0, 0));
        sample_log_block(program.sample, program.store, VALUES(OTHER));
        sample_log_block(program.sample, program.store, VALUES(LOCK));
        sample_log_block(program.sample, program.store, VALUES(OTHER));
        end_at(&program, thread, 1000);
    }
    expect_times(&program, "b200 b200 b200 a210 a210 a210 b600 a605");
}

TEST(a_spin_lock_may_be_released_in_a_later_chunk)
{
    struct program program = program_new(2);
    sample_log_state(program.sample, 100);
    sample_log_block(program.sample, program.atomic[ATOMIC_COMPARE], VALUES(LOCK, 110, 120, 0, 0));
    end_at(&program, 0, 130);
    sample_log_state(program.sample, 130);
    run_nothing(&program, 1);
    end_at(&program, 0, 140);
    sample_log_state(program.sample, 140);
    run_nothing(&program, 1);
    sample_log_block(program.sample, program.store, VALUES(LOCK));
    run_nothing(&program, 1);
    end_at(&program, 0, 1000);
    sample_log_state(program.sample, 100);
    sample_log_block(program.sample, program.atomic[ATOMIC_COMPARE], VALUES(LOCK, 150, 160, 0, 0));
    end_at(&program, 1, 170);
    expect_times(&program, "a120 a130 a140 a140 b160 a570");
}

TEST(contended_atomics_are_scanned_in_the_order_of_their_values)
{
    /* Each thread adds 1 once, between these stamps. */
    static const struct {
        uint64_t before, after, read;
    } uses[] = {{110, 500, 3}, {120, 400, 1}, {130, 600, 0}, {140, 450, 2}, {510, 520, 4}};
    struct program program = program_new(G_N_ELEMENTS(uses));
    for (uint32_t i = 0; i < G_N_ELEMENTS(uses); i++) {
        sample_log_state(program.sample, 100);
        run_nothing(&program, 1);
        sample_log_block(program.sample, program.atomic[ATOMIC_ADD],
                         VALUES(LOCK, uses[i].before, uses[i].after, uses[i].read, 0));
        run_nothing(&program, 1);
        end_at(&program, i, 1000);
    }
    struct selection *selection = selection_new(sample_finish(program.sample), &(struct criteria){0}, NULL);
    struct scan *scan =
        scan_new(selection, (struct scan_request){.accesses = true, .order = SCAN_TIME_ORDER});
    uint64_t value = 0;
    for (const struct batch *batch; (batch = scan_next(scan));) {
        if (batch->accesses.count)
            assert_int_equal(uses[batch->thread].read, value++);
    }
    assert_int_equal(value, G_N_ELEMENTS(uses));
    scan_free(scan);
    selection_free(selection);
    sample_free(program.sample);
}

TEST(ten_thousand_threads_merge_in_order)
{
    enum { THREADS = 10000 };
    struct program program = program_new(THREADS);
    for (uint32_t thread = 0; thread < THREADS; thread++) {
        uint64_t start = thread * UINT64_C(7919) % THREADS * 10;
        sample_log_state(program.sample, start);
        run_nothing(&program, 3);
        end_at(&program, thread, start + 90);
    }
    struct row_reader merge =
        select_rows(sample_finish(program.sample), NO_THREAD, &(struct row_range){.count = UINT64_MAX});
    struct row last = {0};
    unsigned count = 0;
    for (const struct row *row; (row = rows_next(merge.rows)); last = *row, count++)
        assert_true(row->time_ns > last.time_ns ||
                    (row->time_ns == last.time_ns && row->thread >= last.thread));
    assert_int_equal(count, 3 * THREADS);
    row_reader_close(merge);
    sample_free(program.sample);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_is_spread_between_events_and_never_goes_back),
        cmocka_unit_test(the_latest_clock_converts_ticks),
        cmocka_unit_test(a_system_call_is_dated_at_its_event_and_what_follows_at_its_result),
        cmocka_unit_test(nothing_is_spread_over_the_time_that_a_thread_was_off_its_processor),
        cmocka_unit_test(a_preemption_leaves_each_heap_block_a_time_of_its_own),
        cmocka_unit_test(a_lock_that_was_released_before_a_preemption_is_released_in_time),
        cmocka_unit_test(an_atomic_is_dated_late_only_if_it_looks_like_an_acquire),
        cmocka_unit_test(stamps_of_zero_are_ignored),
        cmocka_unit_test(a_killed_thread_keeps_its_last_stamps),
        cmocka_unit_test(critical_sections_under_a_spin_lock_do_not_overlap),
        cmocka_unit_test(a_spin_lock_may_be_released_in_a_later_chunk),
        cmocka_unit_test(contended_atomics_are_scanned_in_the_order_of_their_values),
        cmocka_unit_test(ten_thousand_threads_merge_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
