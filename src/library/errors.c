#include "library/library.h"
#include "select/selection.h"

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
    static const enum furrow_status of_trace[] = {
        [TRACE_ERROR_FILE] = FURROW_ERROR_FILE,
        [TRACE_ERROR_NOT_A_TRACE] = FURROW_ERROR_NOT_A_TRACE,
        [TRACE_ERROR_VERSION] = FURROW_ERROR_VERSION,
        [TRACE_ERROR_DAMAGED] = FURROW_ERROR_DAMAGED,
    };
    if (error->domain == TRACE_ERROR)
        return of_trace[error->code];
    if (g_error_matches(error, SELECTION_ERROR, SELECTION_ERROR_SYNTAX))
        return FURROW_ERROR_ARGUMENT;
    if (g_error_matches(error, SELECTION_ERROR, SELECTION_ERROR_NO_DETAIL))
        return FURROW_ERROR_NO_DETAIL;
    return FURROW_ERROR_NO_MATCH;
}

enum furrow_status library_fail_with(GError *error)
{
    enum furrow_status status = library_fail(status_of(error), "%s", error->message);
    g_error_free(error);
    return status;
}
