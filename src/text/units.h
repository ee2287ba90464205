/* units.h: counts and sizes, as people write and read them. Thread safe. */
#ifndef FURROW_TEXT_UNITS_H
#define FURROW_TEXT_UNITS_H

#include <stdbool.h>
#include <stdint.h>

/* These read the value `text` of `option`. If `text` is NULL, because the option was not given, they succeed
 * and leave *value alone. On bad input they print an error that names the option, and return false.
 * select/numbers.h has the forms. */
bool units_parse_count(const char *option, const char *text, uint64_t *value);
bool units_parse_size(const char *option, const char *text, uint64_t *value);

/* Returned by value, so `units_count(n).text` can be an argument of printf; it lives until that returns. */
struct units_text {
    char text[32];
};

struct units_text units_exact(uint64_t count);     /* "3,234,567,890" */
struct units_text units_count(uint64_t count);     /* "812", "65,536", "3.23 billion" */
struct units_text units_size(uint64_t size_bytes); /* "812 bytes", "1.50 MiB" */
struct units_text units_duration(uint64_t ns);     /* "12.5 ms", "3.20 s" */

/* The ending of a noun after `count`: "" or "s". */
const char *units_plural(uint64_t count);

#endif
