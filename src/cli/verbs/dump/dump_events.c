/* dump_events.c: what the text format says of each event. The type's values are listed in trace/log.h. */
#include "cli/verbs/dump/dump_events.h"

#include <inttypes.h>

#include "arch/x86_64/syscall_names.h"
#include "model/sync_calls.h"
#include "model/words.h"
#include "symbols/locator.h"
#include "text/text.h"

enum { CALL_ARGUMENTS = 6, MAX_ERRNO = 4095, MAX_SHOWN_IN_DECIMAL = 65535 };

struct line {
    const struct trace_info *info;
    struct listing *listing;
    const struct row *row;
    const uint64_t *values;
    GString *text;
};

/* Nothing says which values are pointers, so small ones are taken for numbers. */
static void add_value(const struct line *line, const char *before, uint64_t value)
{
    if (value <= MAX_SHOWN_IN_DECIMAL || -value <= MAX_ERRNO)
        g_string_append_printf(line->text, "%s%" PRId64, before, (int64_t)value);
    else
        g_string_append_printf(line->text, "%s0x%" PRIx64, before, value);
}

static void add_arguments(const struct line *line, int count)
{
    g_string_append_c(line->text, '(');
    for (int i = 0; i < count; i++)
        add_value(line, i ? ", " : "", line->values[1 + i]);
    g_string_append_c(line->text, ')');
}

static void add_pointer(const struct line *line, const char *before, uint64_t address)
{
    const GString *place = listing_address(line->listing, line->row, address);
    g_string_append_printf(line->text, "%s0x%" PRIx64, before, address);
    if (place->len)
        g_string_append_printf(line->text, " <%s>", place->str);
}

static void add_site(const struct line *line)
{
    if (line->values[0] >= line->info->site_count) {
        g_string_append_c(line->text, '?');
        return;
    }
    const struct site *site = &line->info->sites[line->values[0]];
    g_autofree char *demangled =
        site->kind == SITE_CAPTURE ? symbol_demangle(&(struct symbol){.name = site->name}) : NULL;
    text_append_safe(line->text, demangled ? demangled : site->name);
}

static void describe_syscall(const struct line *line)
{
    const struct syscall_name *call = syscall_name_of(line->values[0]);
    if (call)
        g_string_append(line->text, call->name);
    else
        g_string_append_printf(line->text, "syscall_%" PRIu64, line->values[0]);
    add_arguments(line, call ? call->argument_count : CALL_ARGUMENTS);
}

static void describe_result(const struct line *line)
{
    uint64_t result = line->values[0];
    add_value(line, "", result);
    const char *error = result && -result <= MAX_ERRNO ? strerrorname_np((int)-result) : NULL;
    if (error)
        g_string_append_printf(line->text, " (%s)", error);
}

static void describe_signal(const struct line *line)
{
    enum { NUMBER, CODE, FAULT_ADDRESS, INTERRUPTED_PC, HANDLER };
    const uint64_t *values = line->values;
    g_autofree char *name = text_signal((int)values[NUMBER]);
    g_string_append_printf(line->text, "%s (code %d)", name, (int)values[CODE]);
    add_pointer(line, " at ", values[INTERRUPTED_PC]);
    if (values[FAULT_ADDRESS])
        add_pointer(line, ", address ", values[FAULT_ADDRESS]);
    if (values[HANDLER])
        add_pointer(line, ", handler ", values[HANDLER]);
    else
        g_string_append(line->text, ", fatal");
}

static void describe_resumption(const struct line *line)
{
    add_pointer(line, "at ", line->values[0]);
}

static void describe_window(const struct line *line)
{
    uint64_t phase = line->values[1];
    g_string_append_printf(line->text, "%" PRIu64 " %s", line->values[0],
                           phase == PHASE_WARMUP ? "warm-up"
                           : phase == PHASE_RUN  ? "run"
                                                 : "end");
}

static void describe_frames(const struct line *line)
{
    g_string_append_printf(line->text, "from depth %" PRIu64 ":", line->values[0]);
    for (uint32_t i = 2; i < line->row->event->value_count; i += 2)
        add_pointer(line, i > 2 ? ", " : " ", line->values[i]);
    if (line->row->event->value_count <= 2)
        g_string_append(line->text, " none");
}

static void describe_spawn(const struct line *line)
{
    uint64_t flags = line->values[1];
    g_string_append(line->text, flags & SPAWN_THREAD          ? "thread"
                                : flags & SPAWN_SHARES_MEMORY ? "process that shares memory"
                                                              : "process");
}

static void describe_allocation(const struct line *line)
{
    enum { ADDRESS, SIZE, ALLOCATOR, RETURN_PC };
    const uint64_t *values = line->values;
    g_string_append_printf(line->text, "0x%" PRIx64 ", ", values[ADDRESS]);
    if (values[ALLOCATOR] != ALLOCATOR_UNDONE)
        g_string_append_printf(line->text, "%" PRIu64 " bytes, ", values[SIZE]);
    g_string_append(line->text, allocator_word(values[ALLOCATOR]));
    add_pointer(line, " for ", values[RETURN_PC]);
}

static void describe_release(const struct line *line)
{
    g_string_append_printf(line->text, "0x%" PRIx64, line->values[0]);
    if (line->values[1])
        g_string_append_printf(line->text, ", %" PRIu64 " bytes", line->values[1]);
}

static void describe_watch(const struct line *line)
{
    add_site(line);
    add_pointer(line, " = ", line->values[1]);
    g_string_append_printf(line->text, ", %" PRIu64 " bytes", line->values[2]);
}

static void describe_value(const struct line *line)
{
    add_site(line);
    add_value(line, " = ", line->values[1]);
}

static void describe_call(const struct line *line)
{
    add_site(line);
    add_arguments(line, CALL_ARGUMENTS);
    if (line->values[CALL_IS_RESTATED])
        g_string_append(line->text, ", restated");
}

static void describe_sync(const struct line *line)
{
    g_string_append(line->text, sync_call_word(line->values[0]));
    if (line->values[0] < SYNC_OMP_TASK_WAIT)
        add_pointer(line, " ", line->values[1]);
}

static void describe_sync_return(const struct line *line)
{
    g_string_append(line->text, sync_call_word(line->values[0]));
    if (line->values[0] < SYNC_OMP_TASK_WAIT)
        add_pointer(line, " ", line->values[2]);
    g_string_append_printf(line->text, " = %d", (int)line->values[1]);
}

const char *dump_describe_event(const struct trace_info *info, struct listing *listing, const struct row *row,
                                GString *text)
{
    static void (*const describers[])(const struct line *line) = {
        [EVENT_SYSCALL] = describe_syscall,
        [EVENT_SYSCALL_RESULT] = describe_result,
        [EVENT_SIGNAL] = describe_signal,
        [EVENT_SIGNAL_RETURN] = describe_resumption,
        [EVENT_WINDOW] = describe_window,
        [EVENT_FRAMES] = describe_frames,
        [EVENT_SPAWN] = describe_spawn,
        [EVENT_ALLOCATE] = describe_allocation,
        [EVENT_RELEASE] = describe_release,
        [EVENT_WATCH] = describe_watch,
        [EVENT_VALUE] = describe_value,
        [EVENT_CALL] = describe_call,
        [EVENT_RETURN] = describe_value,
        [EVENT_SYNC] = describe_sync,
        [EVENT_SYNC_RETURN] = describe_sync_return,
        [EVENT_SIGNAL_STACK] = describe_release,
    };
    uint32_t type = row->event->type;
    if (type >= G_N_ELEMENTS(describers) || !describers[type])
        return NULL;
    describers[type](&(struct line){info, listing, row, row->event->values, g_string_truncate(text, 0)});
    return event_word(type);
}
