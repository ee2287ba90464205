/* numbers.h: counts and sizes, as people write them. Thread safe. */
#ifndef FURROW_BASE_NUMBERS_H
#define FURROW_BASE_NUMBERS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* These read the value `text` of `option`, which an error names.
 *
 *     counts   1000000  1_000_000  20k  1M  1e6  100E6  2.5G    powers of ten; the result must be whole
 *     sizes    4096  32K  32KB  32KiB  1.5m                     powers of two; rounded down to a byte */
bool numbers_parse_count(const char *option, const char *text, uint64_t *value, GError **error);
bool numbers_parse_size(const char *option, const char *text, uint64_t *value, GError **error);

#endif
