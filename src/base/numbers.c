/* numbers.c: numbers are parsed in integers, so that 2.5G and 18446744073709551615 are both exact. */
#include "base/numbers.h"

#include <string.h>

#include "base/error.h"

/* digits * 10^exponent */
struct decimal {
    unsigned __int128 digits;
    int exponent;
};

/* Reads digits with single underscores between them. Returns how many there were. Once the number is too
 * large for any caller it stops growing. */
static int read_digits(const char **text, unsigned __int128 *digits)
{
    int count = 0;
    for (; g_ascii_isdigit(**text); count++) {
        if (*digits <= UINT64_MAX)
            *digits = *digits * 10 + (unsigned)(**text - '0');
        *text += (*text)[1] == '_' && g_ascii_isdigit((*text)[2]) ? 2 : 1;
    }
    return count;
}

static bool read_decimal(const char **text, struct decimal *number)
{
    *number = (struct decimal){0};
    if (read_digits(text, &number->digits) == 0)
        return false;
    if (**text != '.')
        return true;
    ++*text;
    number->exponent = -read_digits(text, &number->digits);
    return number->exponent < 0;
}

/* Steps over K, M, G or T, and returns 1 to 4 for them; otherwise 0. */
static int read_prefix(const char **text)
{
    static const char prefixes[] = "KMGT";
    const char *found = **text ? strchr(prefixes, g_ascii_toupper(**text)) : NULL;
    if (!found)
        return 0;
    ++*text;
    return (int)(found - prefixes) + 1;
}

static bool store(const char *option, const char *text, unsigned __int128 number, uint64_t *value,
                  GError **error)
{
    if (number > UINT64_MAX)
        return error_set(error, ERROR_ARGUMENT, "%s: '%s' does not fit in 64 bits", option, text);
    *value = (uint64_t)number;
    return true;
}

static bool read_count(const char *text, struct decimal *number)
{
    enum { MAX_EXPONENT = 1000 };
    if (!read_decimal(&text, number))
        return false;
    if (g_ascii_tolower(*text) == 'e') {
        unsigned __int128 exponent = 0;
        text += text[1] == '+' ? 2 : 1;
        if (read_digits(&text, &exponent) == 0)
            return false;
        number->exponent += (int)MIN(exponent, MAX_EXPONENT);
    } else {
        number->exponent += 3 * read_prefix(&text);
    }
    return *text == '\0';
}

bool numbers_parse_count(const char *option, const char *text, uint64_t *value, GError **error)
{
    struct decimal number;
    if (!read_count(text, &number))
        return error_set(error, ERROR_ARGUMENT,
                         "%s: '%s' is not a count; write it like 1000000, 1_000_000, 20k, 2.5G or 1e6",
                         option, text);
    for (; number.exponent > 0 && number.digits <= UINT64_MAX; number.exponent--)
        number.digits *= 10;
    for (; number.exponent < 0 && number.digits <= UINT64_MAX; number.exponent++) {
        if (number.digits % 10 != 0)
            return error_set(error, ERROR_ARGUMENT, "%s: '%s' is not a whole number", option, text);
        number.digits /= 10;
    }
    return store(option, text, number.digits, value, error);
}

bool numbers_parse_size(const char *option, const char *text, uint64_t *value, GError **error)
{
    struct decimal number;
    const char *rest = text;
    bool is_number = read_decimal(&rest, &number);
    int power = read_prefix(&rest);
    if (!is_number ||
        (*rest && g_ascii_strcasecmp(rest, "B") != 0 && (power == 0 || g_ascii_strcasecmp(rest, "iB") != 0)))
        return error_set(error, ERROR_ARGUMENT,
                         "%s: '%s' is not a size; write it like 4096, 32K, 32KB or 32KiB", option, text);
    if (number.digits <= UINT64_MAX) {
        number.digits <<= 10 * power;
        for (; number.exponent < 0; number.exponent++)
            number.digits /= 10;
    }
    return store(option, text, number.digits, value, error);
}
