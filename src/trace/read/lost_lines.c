#include "trace/read/lost_lines.h"

#include "trace/read/trace_private.h"

void trace_note_lost_lines(struct trace *trace, const char *text)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&trace->lock);
    if (!g_ptr_array_find_with_equal_func(trace->lost_lines, text, g_str_equal, NULL))
        g_ptr_array_add(trace->lost_lines, g_strdup(text));
}

const char *trace_lost_lines(struct trace *trace, size_t index)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&trace->lock);
    return index < trace->lost_lines->len ? trace->lost_lines->pdata[index] : NULL;
}
