/* A trial finds the method that suits a column, and what it chooses comes back. */
#include "sample.h"
#include "trace/codec/values/value_trial.h"
#include "unit.h"

enum { COUNT = 3000, LEAD = 8 };

typedef uint64_t column_maker(GRand *random, uint64_t index, uint64_t other);

/* Neighbours are unrelated, and a few entries of the table are far likelier than the rest. */
static uint64_t table_entry(GRand *random, uint64_t index, G_GNUC_UNUSED uint64_t other)
{
    uint64_t entry = (uint64_t)g_rand_int_range(random, 0, 24);
    return 0x7f0000001000 + 8 * (index ? entry * entry * entry * 61 : 0);
}

static uint64_t uneven_steps(GRand *random, uint64_t index, G_GNUC_UNUSED uint64_t other)
{
    return 1000 * index + (uint64_t)g_rand_int_range(random, 0, 4);
}

static uint64_t field_of_other(G_GNUC_UNUSED GRand *random, G_GNUC_UNUSED uint64_t index, uint64_t other)
{
    return other + 24;
}

static uint64_t entry_of_other(GRand *random, uint64_t index, uint64_t other)
{
    return other + table_entry(random, index, 0);
}

static uint64_t near_other(GRand *random, uint64_t index, uint64_t other)
{
    return other + table_entry(random, index, 0) % 0x100000 - 0x5003;
}

static uint64_t top_bit(GRand *random, G_GNUC_UNUSED uint64_t index, G_GNUC_UNUSED uint64_t other)
{
    return (uint64_t)g_rand_int(random) << 63;
}

static const struct {
    column_maker *make;
    int method; /* Or -1 for any. */
} cases[] = {
    {table_entry, METHOD_ANCHORED},
    {uneven_steps, 0},
    {field_of_other, 1},
    {entry_of_other, METHOD_ANCHORED + 1},
    {near_other, METHOD_ANCHORED + 1},
    {top_bit, -1},
};

/* Pairs of a random value and one of the column. */
static uint64_t *make_pairs(column_maker *make)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint64_t *values = g_new0(uint64_t, LEAD + 2 * COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        values[LEAD + 2 * i] = g_rand_int(random);
        values[LEAD + 2 * i + 1] = make(random, i, values[LEAD + 2 * i]);
    }
    return values;
}

TEST(each_column_gets_its_method)
{
    static const uint8_t distances[] = {3, 0, 3, 1};
    uint32_t positions[COUNT];
    for (uint32_t i = 0; i < COUNT; i++)
        positions[i] = 2 * i + 1;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree uint64_t *values = make_pairs(cases[i].make);
        int method = value_trial_choose(values + LEAD, positions, COUNT, distances, sizeof distances,
                                        (struct trial_effort){TRIAL_MAX_VALUES, true});
        if (cases[i].method >= 0)
            assert_int_equal(method, cases[i].method);
    }
}

TEST(each_column_comes_back_from_a_small_trace)
{
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree uint64_t *values = make_pairs(cases[i].make);
        struct sample *sample = sample_new(COMPRESSION_SMALL, 1);
        uint32_t block = sample_add_straight_block(
            sample, 0, 1, OPS(LOAD(0, RAX), LOAD(0, RBX), ACCESS(0, READ, RAX, 1), ACCESS(0, READ, RBX, 1)));
        for (size_t first = 0; first < COUNT; first += COUNT / 3) {
            sample_log_state(sample, 1);
            for (size_t k = first; k < first + COUNT / 3; k++)
                sample_log_block(sample, block, values + LEAD + 2 * k, 2);
            assert_true(sample_end_chunk(sample, 0));
        }
        struct row_reader reader =
            select_rows(sample_finish(sample), 0, &(struct row_range){.count = UINT64_MAX});
        size_t seen = 0;
        for (const struct row *row; (row = rows_next(reader.rows));)
            if (row->kind == ACCESS_READ)
                assert_int_equal(row->address, values[LEAD + seen++]);
        assert_int_equal(seen, 2 * COUNT);
        row_reader_close(reader);
        sample_free(sample);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_column_gets_its_method),
        cmocka_unit_test(each_column_comes_back_from_a_small_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
