/* units.h: counts and sizes, as people read them. Thread safe. */
#ifndef FURROW_TEXT_UNITS_H
#define FURROW_TEXT_UNITS_H

#include <stdint.h>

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
