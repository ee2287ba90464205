#include "record/options/sink.h"

#include "record/os/machine.h"

void sink_warn(struct record_sink *sink, enum note_kind kind, uint32_t image, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    writer_add_any_note(sink->writer, &(struct note){image, machine_ticks(), text, kind});
    sink->listener->warning(text);
}
