#include "text/units.h"

#include <inttypes.h>
#include <stdio.h>

struct units_text units_exact(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct units_text result = {0};
    char *at = result.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    return result;
}

/* Three significant digits, in the largest of `names` that fits; each is `step` times the one before. */
static struct units_text scaled(double amount, double step, const char *const *names)
{
    for (; amount >= 999.5 && names[1]; names++)
        amount /= step;
    struct units_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", amount < 9.995 ? 2 : amount < 99.95, amount, *names);
    return result;
}

struct units_text units_count(uint64_t count)
{
    static const char *const names[] = {"million", "billion", "trillion", NULL};
    return count < 1000000 ? units_exact(count) : scaled((double)count / 1e6, 1000, names);
}

struct units_text units_size(uint64_t size_bytes)
{
    static const char *const names[] = {"KiB", "MiB", "GiB", "TiB", NULL};
    if (size_bytes >= 1024)
        return scaled((double)size_bytes / 1024, 1024, names);
    struct units_text result;
    snprintf(result.text, sizeof result.text, "%" PRIu64 " byte%s", size_bytes, units_plural(size_bytes));
    return result;
}

struct units_text units_duration(uint64_t ns)
{
    static const char *const names[] = {"us", "ms", "s", NULL};
    return scaled((double)ns / 1000, 1000, names);
}

const char *units_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
