/* option_numbers.h: reads the value of an option as a count or a size. */
#ifndef FURROW_CLI_INPUT_OPTION_NUMBERS_H
#define FURROW_CLI_INPUT_OPTION_NUMBERS_H

#include <stdbool.h>
#include <stdint.h>

/* These read the value `text` of `option`. If `text` is NULL, because the option was not given, they succeed
 * and leave *value alone. On bad input they print an error that names the option, and return false.
 * select/numbers.h has the forms. */
bool option_parse_count(const char *option, const char *text, uint64_t *value);
bool option_parse_size(const char *option, const char *text, uint64_t *value);

#endif
