/* errors.c: turns a GError into the status and the per-thread message of the C interface. */
#include "base/error.h"
#include "library/library.h"

static _Thread_local char message[4096];

const char *furrow_error(void)
{
    return message;
}

enum furrow_status library_fail(enum furrow_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    /* Names from the traced program must not act on the terminal that this is printed to. */
    for (char *at = message; *at; at++) {
        if (g_ascii_iscntrl(*at))
            *at = '?';
    }
    return status;
}

static enum furrow_status status_of(const GError *error)
{
    switch ((enum error_code)error->code) {
    case ERROR_FILE:
    case ERROR_BROKEN_PIPE:
    case ERROR_SYSTEM:
        return FURROW_ERROR_FILE;
    case ERROR_WRONG_KIND:
        return FURROW_ERROR_NOT_A_TRACE;
    case ERROR_VERSION:
    case ERROR_UNSUPPORTED:
        return FURROW_ERROR_VERSION;
    case ERROR_DAMAGED:
        return FURROW_ERROR_DAMAGED;
    case ERROR_ARGUMENT:
    case ERROR_LIMIT:
        return FURROW_ERROR_ARGUMENT;
    case ERROR_NO_DETAIL:
        return FURROW_ERROR_NO_DETAIL;
    case ERROR_NO_MATCH:
        break;
    }
    return FURROW_ERROR_NO_MATCH;
}

enum furrow_status library_fail_with(GError *error)
{
    enum furrow_status status = library_fail(status_of(error), "%s", error->message);
    g_error_free(error);
    return status;
}
