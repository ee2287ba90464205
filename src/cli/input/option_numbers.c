#include "cli/input/option_numbers.h"

#include "base/numbers.h"
#include "cli/print/message.h"

static bool parse(bool (*parser)(const char *, const char *, uint64_t *, GError **), const char *option,
                  const char *text, uint64_t *value)
{
    g_autoptr(GError) error = NULL;
    if (!text || parser(option, text, value, &error))
        return true;
    return message_fail(error);
}

bool option_parse_count(const char *option, const char *text, uint64_t *value)
{
    return parse(numbers_parse_count, option, text, value);
}

bool option_parse_size(const char *option, const char *text, uint64_t *value)
{
    return parse(numbers_parse_size, option, text, value);
}
