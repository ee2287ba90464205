#include "base/error.h"

#include <errno.h>

G_DEFINE_QUARK(furrow_error, error)

bool error_set(GError **error, enum error_code code, const char *format, ...)
{
    int cause = errno;
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(ERROR_DOMAIN, code, format, arguments));
    va_end(arguments);
    errno = cause;
    return false;
}
