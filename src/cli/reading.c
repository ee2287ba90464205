/* reading.c: a result from a trace with holes is always accompanied by a warning. */
#include "cli/reading.h"

#include "cli/message.h"

enum { MAX_DAMAGE_SHOWN = 10 };

const char *reading_path(const char *verb, char **operands)
{
    if (!operands[0])
        message_error("name a trace, as in 'furrow %s trace.furrow'", verb);
    else if (operands[1])
        message_error("%s reads one trace, but both '%s' and '%s' were given", verb, operands[0],
                      operands[1]);
    return operands[0] && !operands[1] ? operands[0] : NULL;
}

struct trace *reading_open(const char *verb, char **operands)
{
    const char *path = reading_path(verb, operands);
    if (!path)
        return NULL;
    g_autoptr(GError) error = NULL;
    struct trace *trace = trace_open(path, &error);
    if (!trace)
        message_error("%s", error->message);
    else if (!trace_info(trace)->complete)
        message_warning(
            "%s is incomplete: it was cut short or is still being recorded, so its end is missing", path);
    return trace;
}

void reading_close(struct trace *trace)
{
    size_t count = trace_damage_count(trace);
    for (size_t i = 0; i < MIN(count, MAX_DAMAGE_SHOWN); i++)
        message_warning("the trace is damaged, and only its sound parts were used: %s",
                        trace_damage(trace, i));
    if (count > MAX_DAMAGE_SHOWN)
        message_warning("%zu more places are damaged; 'furrow verify' lists them", count - MAX_DAMAGE_SHOWN);
    trace_close(trace);
}
