/* All packers give the bytes that differences.h describes, and both unpackers refuse any others. Arrays have
 * just the promised slack, so that the sanitizers see a step past it. */
#include "base/avx512.h"
#include "trace/codec/values/differences.h"
#include "unit.h"

enum { MAX_RESIDUALS = 40 };

static uint64_t random_word(GRand *random)
{
    uint64_t high = g_rand_int(random);
    return high << 32 | g_rand_int(random);
}

static void pack_slowly(GByteArray *out, uint64_t difference, unsigned shift)
{
    uint8_t bytes[PACKED_MAX_BYTES] = {0};
    uint64_t value = zigzag((uint64_t)((int64_t)difference >> shift));
    unsigned size_bytes = 1;
    while (size_bytes < PACKED_MAX_BYTES && value >> 7 * size_bytes)
        size_bytes++;
    if (size_bytes == PACKED_MAX_BYTES)
        store_u64(bytes + 1, difference);
    else
        store_u64(bytes, value << size_bytes | 1U << (size_bytes - 1));
    g_byte_array_append(out, bytes, size_bytes);
}

/* `residuals` has the first already. Neither the version nor what lies in the slack may matter. */
static bool unpack(uint64_t *residuals, size_t count, unsigned shift, const void *bytes, size_t size_bytes)
{
    bool sound = false;
    for (unsigned way = 0; way < 4; way++) {
        g_autofree uint8_t *in = g_malloc(size_bytes + PACKED_SLACK_BYTES);
        memcpy(in, bytes, size_bytes);
        memset(in + size_bytes, way / 2 ? 0xff : 0, PACKED_SLACK_BYTES);
        g_autofree uint64_t *got = g_new0(uint64_t, count);
        got[0] = residuals[0];
        cpu_allow_extensions(way % 2);
        bool accepted = differences_unpack(got, count, shift, (struct cursor){in, in + size_bytes, false});
        if (way == 0) {
            sound = accepted;
            memcpy(residuals, got, count * sizeof *residuals);
        }
        assert_int_equal(accepted, sound);
        if (sound)
            assert_memory_equal(got, residuals, count * sizeof *residuals);
    }
    return sound;
}

static void check_column(const uint64_t *residuals, size_t count, unsigned shift)
{
    g_autoptr(GByteArray) expected = g_byte_array_sized_new(MAX_RESIDUALS * PACKED_MAX_BYTES);
    for (size_t i = 1; i < count; i++)
        pack_slowly(expected, residuals[i] - residuals[i - 1], shift);
    /* What follows the column would pack well too, though not in a byte. */
    g_autofree uint64_t *column = g_new(uint64_t, count + RESIDUALS_SLACK);
    for (size_t i = 0; i < count + RESIDUALS_SLACK; i++)
        column[i] = i < count ? residuals[i] : column[i - 1] + (UINT64_C(1000) << shift);
    for (int extended = 0; extended < 3; extended++) {
        g_autofree uint8_t *packed = g_malloc0(expected->len + PACKING_SLACK_BYTES);
        cpu_allow_avx512(extended == 2);
        cpu_allow_extensions(extended);
        assert_int_equal(differences_pack(column, count, shift, packed) - packed, expected->len);
        assert_memory_equal(packed, expected->data, expected->len);
    }
    uint64_t got[MAX_RESIDUALS] = {residuals[0]};
    assert_true(unpack(got, count, shift, expected->data, expected->len));
    assert_memory_equal(got, residuals, count * sizeof *residuals);
}

/* One difference on either side of a power of two, among small ones, moves through the lanes. */
TEST(the_edges_of_every_width_pack_alike_at_every_shift)
{
    enum { COUNT = 14 };
    for (unsigned shift = 0, place = 0; shift < 64; shift++) {
        for (unsigned bits = 0; bits + shift < 64; bits++) {
            uint64_t power = UINT64_C(1) << bits, edges[] = {power - 1, power, -power, -power - 1};
            for (size_t k = 0; k < G_N_ELEMENTS(edges); k++, place++) {
                uint64_t residuals[COUNT] = {0x7f0012345677};
                for (size_t i = 1; i < COUNT; i++)
                    residuals[i] =
                        residuals[i - 1] + ((i - 1 == place % (COUNT - 1) ? edges[k] : i - 5) << shift);
                check_column(residuals, COUNT, shift);
            }
        }
    }
}

TEST(every_mix_of_up_to_four_bytes_closes_up)
{
    for (unsigned mix = 0; mix < 256; mix++) {
        uint64_t residuals[9] = {0};
        for (unsigned i = 0; i < 8; i++) {
            unsigned extra_bytes = (i < 4 ? mix : ~mix) >> 2 * (i % 4) & 3;
            residuals[i + 1] = residuals[i] + ((0x5a3c7e1U + i) >> 7 * (3 - extra_bytes));
        }
        check_column(residuals, G_N_ELEMENTS(residuals), 0);
    }
}

TEST(random_columns_of_every_length_pack_alike)
{
    static const int widest[] = {7, 14, 28, 30, 64};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (unsigned round = 0; round < 4000; round++) {
        size_t count = 1 + round % MAX_RESIDUALS;
        unsigned shift = (unsigned)g_rand_int_range(random, 0, 64);
        int most_bits = widest[round / MAX_RESIDUALS % G_N_ELEMENTS(widest)];
        uint64_t residuals[MAX_RESIDUALS] = {random_word(random)};
        for (size_t i = 1; i < count; i++) {
            int dropped_bits = 63 - g_rand_int_range(random, 0, most_bits);
            residuals[i] = residuals[i - 1] + (unzigzag(random_word(random) >> dropped_bits) << shift);
        }
        check_column(residuals, count, shift);
    }
}

TEST(differing_bits_are_found_in_any_residual_and_not_past_the_last)
{
    for (int extended = 0; extended < 2; extended++) {
        cpu_allow_extensions(extended);
        for (size_t count = 2; count < 20; count++) {
            g_autofree uint64_t *residuals = g_new0(uint64_t, count + RESIDUALS_SLACK);
            memset(residuals, 0xa5, count * sizeof *residuals);
            assert_int_equal(differences_bits(residuals, count), 0);
            for (size_t i = 0; i < count; i++) {
                uint64_t bit = UINT64_C(1) << (63 - 3 * i);
                residuals[i] ^= bit;
                assert_int_equal(differences_bits(residuals, count), bit);
                residuals[i] ^= bit;
            }
        }
    }
}

TEST(only_just_the_right_bytes_unpack)
{
    static const struct {
        const char *name, *bytes;
        size_t size_bytes, count;
        bool sound;
    } cases[] = {
        {"a byte each", "\1\3\5", 3, 4, true},
        {"two bytes and one", "\2\3\5", 3, 3, true},
        {"a plain word", "\0abcdefgh", 9, 2, true},
        {"nothing", "", 0, 2, false},
        {"bytes for a single residual", "\1", 1, 1, false},
        {"too few differences", "\2\3\2\3", 4, 4, false},
        {"too many differences", "\1\3\5", 3, 3, false},
        {"a byte each, but the first is wider", "\2\3\5", 3, 4, false},
        {"a byte each, but the last is wider", "\1\3\2", 3, 4, false},
        {"a byte each, but one is zero", "\1\0\5", 3, 4, false},
        {"eight bytes cut short", "\200bcdefg", 7, 2, false},
        {"a plain word cut short", "\0abcdefg", 8, 2, false},
        {"a plain word missing", "\2\3\0", 3, 3, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        uint64_t residuals[MAX_RESIDUALS] = {0};
        if (unpack(residuals, cases[i].count, 0, cases[i].bytes, cases[i].size_bytes) != cases[i].sound)
            fail_msg("%s was misjudged", cases[i].name);
    }
}

TEST(noise_unpacks_only_if_its_sizes_add_up)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (unsigned round = 0; round < 400; round++) {
        uint8_t bytes[MAX_RESIDUALS - 2];
        size_t size_bytes = 1 + round % sizeof bytes, end = 0, whole_count = 1;
        for (size_t i = 0; i < size_bytes; i++)
            bytes[i] = (uint8_t)(g_rand_int(random) << round % 3 * (i % 3));
        for (; end < size_bytes; whole_count++)
            end += (size_t)__builtin_ctz(bytes[end] | 256U) + 1;
        for (size_t count = 1; count <= size_bytes + 2; count++) {
            uint64_t residuals[MAX_RESIDUALS] = {round};
            assert_int_equal(unpack(residuals, count, round % 64, bytes, size_bytes),
                             end == size_bytes && count == whole_count);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_edges_of_every_width_pack_alike_at_every_shift),
        cmocka_unit_test(every_mix_of_up_to_four_bytes_closes_up),
        cmocka_unit_test(random_columns_of_every_length_pack_alike),
        cmocka_unit_test(differing_bits_are_found_in_any_residual_and_not_past_the_last),
        cmocka_unit_test(only_just_the_right_bytes_unpack),
        cmocka_unit_test(noise_unpacks_only_if_its_sizes_add_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
