/* test_cli_text.c: numbers and names, to and from text. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/digits.h"
#include "cli/input/option_numbers.h"
#include "text/text.h"
#include "text/units.h"

struct reading {
    const char *text;
    uint64_t value;
};

static void check_parser(bool (*parse)(const char *, const char *, uint64_t *), const struct reading *good,
                         const char *const *bad)
{
    uint64_t value = 42;
    assert_true(parse("--option", NULL, &value));
    for (; *bad; bad++) {
        if (parse("--option", *bad, &value))
            fail_msg("'%s' was accepted", *bad);
    }
    assert_int_equal(value, 42);
    for (; good->text; good++) {
        if (!parse("--option", good->text, &value) || value != good->value)
            fail_msg("'%s' was read as %" PRIu64, good->text, value);
    }
}

static void reads_counts(G_GNUC_UNUSED void **state)
{
    static const struct reading good[] = {{"0", 0},
                                          {"010", 10},
                                          {"1_000_000", 1000000},
                                          {"20k", 20000},
                                          {"1M", 1000000},
                                          {"1e6", 1000000},
                                          {"100E6", 100000000},
                                          {"2.5G", 2500000000},
                                          {"1.50e+2", 150},
                                          {"0e999", 0},
                                          {"18446744073709551615", UINT64_MAX},
                                          {NULL, 0}};
    static const char *const bad[] = {"",
                                      "-1",
                                      "1.5",
                                      "1.",
                                      "k",
                                      "1kk",
                                      "1e",
                                      "1e3k",
                                      "1e-3",
                                      "_1",
                                      "1_",
                                      "1__0",
                                      "0x10",
                                      "1 ",
                                      "1KiB",
                                      "1e20",
                                      "1e9999999999999999999999",
                                      "18446744073709551616",
                                      "0.1000000000000000000000000000000000000001",
                                      NULL};
    check_parser(option_parse_count, good, bad);
}

static void reads_sizes(G_GNUC_UNUSED void **state)
{
    static const struct reading good[] = {{"4096", 4096},
                                          {"64B", 64},
                                          {"32K", 32768},
                                          {"32kb", 32768},
                                          {"32KiB", 32768},
                                          {"1.5m", 1572864},
                                          {"2GIB", UINT64_C(2) << 30},
                                          {"0.1K", 102},
                                          {NULL, 0}};
    static const char *const bad[] = {"", "K", "-1K", "32iB", "32KBs", "32 K", "16777216T", NULL};
    check_parser(option_parse_size, good, bad);
}

static void shows_amounts(G_GNUC_UNUSED void **state)
{
    assert_string_equal(units_exact(0).text, "0");
    assert_string_equal(units_exact(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(units_count(999999).text, "999,999");
    assert_string_equal(units_count(32400000).text, "32.4 million");
    assert_string_equal(units_count(999999999).text, "1.00 billion");
    assert_string_equal(units_size(1).text, "1 byte");
    assert_string_equal(units_size(1572864).text, "1.50 MiB");
    assert_string_equal(units_duration(125000000).text, "125 ms");
}

static void check_digits(uint64_t value)
{
    char expected[64];
    char found[80];
    snprintf(expected, sizeof expected, "%" PRIu64 "0x%" PRIx64 "%08" PRIx64, value, value, value);
    *put_hex(put_address(put_decimal(found, value), value), value, 8) = '\0';
    assert_string_equal(found, expected);
}

static void digits_agree_with_printf(G_GNUC_UNUSED void **state)
{
    for (uint64_t value = 0; value < 10000; value++)
        check_digits(value * 10001); /* Every group of four digits, in both halves. */
    uint64_t power = 1;
    for (int i = 0; i < 20; i++, power *= 10) {
        check_digits(power - 1);
        check_digits(power);
    }
    for (uint64_t i = 0; i < 6400; i++) {
        check_digits(UINT64_MAX >> i % 64);
        check_digits(i * UINT64_C(0x9e3779b97f4a7c15) >> i % 64);
    }
}

static void names_stay_text(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *text, *safe, *shell_word;
    } cases[] = {
        {"a.out", "a.out", "a.out"},
        {"", "", "''"},
        {"it's é\\", "it's é\\", "'it'\\''s é\\'"},
        {"\x1b[2J\n\t\x7f'", "\\x1b[2J\\n\\t\\x7f'", "$'\\x1b[2J\\n\\t\\x7f\\''"},
        {"\xc2\x9b", "\\xc2\\x9b", "$'\\xc2\\x9b'"},               /* The one-character form of ESC [. */
        {"\xe2\x80\x8f", "\\xe2\\x80\\x8f", "$'\\xe2\\x80\\x8f'"}, /* A right-to-left mark. */
        {"\xff\xe2\x82", "\\xff\\xe2\\x82", "$'\\xff\\xe2\\x82'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *safe = text_safe(cases[i].text);
        g_autofree char *twice = text_safe(safe);
        g_autofree char *word = text_shell_word(cases[i].text);
        assert_string_equal(safe, cases[i].safe);
        assert_string_equal(twice, safe);
        assert_string_equal(word, cases[i].shell_word);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_counts),    cmocka_unit_test(reads_sizes),
        cmocka_unit_test(shows_amounts),   cmocka_unit_test(digits_agree_with_printf),
        cmocka_unit_test(names_stay_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
