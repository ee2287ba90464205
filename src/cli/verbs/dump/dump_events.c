/* dump_events.c: what the text format says of each event. */
#include "cli/verbs/dump/dump_events.h"

#include <inttypes.h>

#include "arch/arch.h"
#include "model/event_kinds.h"
#include "model/sync_calls.h"
#include "model/words.h"
#include "symbols/locator.h"
#include "text/text.h"

enum { MAX_SHOWN_IN_DECIMAL = 65535 };

struct event_line {
    const struct trace_info *info;
    struct listing *listing;
    const struct row *row;
    const struct event *event;
    GString *text;
};

/* Nothing says which values are pointers, so small ones are taken for numbers. */
static void add_value(const struct event_line *line, const char *before, uint64_t value)
{
    if (value <= MAX_SHOWN_IN_DECIMAL || system_call_error(value))
        g_string_append_printf(line->text, "%s%" PRId64, before, (int64_t)value);
    else
        g_string_append_printf(line->text, "%s0x%" PRIx64, before, value);
}

static void add_arguments(const struct event_line *line, const uint64_t *arguments, int count,
                          uint64_t unknown)
{
    g_string_append_c(line->text, '(');
    for (int i = 0; i < count; i++) {
        if (unknown >> i & 1)
            g_string_append(line->text, i ? ", ?" : "?");
        else
            add_value(line, i ? ", " : "", arguments[i]);
    }
    g_string_append_c(line->text, ')');
}

static void add_pointer(const struct event_line *line, const char *before, uint64_t address)
{
    const GString *place = listing_address(line->listing, line->row, address);
    g_string_append_printf(line->text, "%s0x%" PRIx64, before, address);
    if (place->len)
        g_string_append_printf(line->text, " <%s>", place->str);
}

static void add_site(const struct event_line *line)
{
    if (event_subject(line->event) >= line->info->site_count) {
        g_string_append_c(line->text, '?');
        return;
    }
    const struct site *site = &line->info->sites[event_subject(line->event)];
    g_autofree char *demangled =
        site->kind == SITE_CAPTURE ? symbol_demangle(&(struct symbol){.name = site->name}) : NULL;
    text_append_safe(line->text, demangled ? demangled : site->name);
}

static void describe_syscall(const struct event_line *line)
{
    const struct syscall_name *call = line->info->arch->syscall_name(line->event->syscall.number);
    if (call)
        g_string_append(line->text, call->name);
    else
        g_string_append_printf(line->text, "syscall_%" PRIu64, line->event->syscall.number);
    add_arguments(line, line->event->syscall.arguments, call ? call->argument_count : EVENT_ARGUMENTS, 0);
}

static void describe_result(const struct event_line *line)
{
    uint64_t result = line->event->syscall_result.value;
    add_value(line, "", result);
    const char *error = line->info->arch->error_name(system_call_error(result));
    if (error)
        g_string_append_printf(line->text, " (%s)", error);
}

static void describe_signal(const struct event_line *line)
{
    const struct signal_event *signal = &line->event->signal;
    g_autofree char *name = text_signal(line->info->arch, (int)signal->number);
    g_string_append_printf(line->text, "%s (code %d)", name, (int)signal->code);
    add_pointer(line, " at ", signal->interrupted_pc);
    if (signal->fault_address)
        add_pointer(line, ", address ", signal->fault_address);
    if (signal->handler)
        add_pointer(line, ", handler ", signal->handler);
    else
        g_string_append(line->text, ", fatal");
}

static void describe_resumption(const struct event_line *line)
{
    add_pointer(line, "at ", line->event->signal_return.pc);
}

static void describe_window(const struct event_line *line)
{
    uint64_t phase = line->event->window.phase;
    g_string_append_printf(line->text, "%" PRIu64 " %s", line->event->window.number,
                           phase == PHASE_WARMUP ? "warm-up"
                           : phase == PHASE_RUN  ? "run"
                                                 : "end");
}

static void describe_frames(const struct event_line *line)
{
    g_string_append_printf(line->text, "from depth %" PRIu64 ":", line->event->frames.depth);
    uint32_t count = event_frame_count(line->event);
    for (uint32_t i = 0; i < count; i++) {
        const char *separator = i ? ", " : " ";
        if (line->event->frames.pushed[i].pc)
            add_pointer(line, separator, line->event->frames.pushed[i].pc);
        else
            g_string_append_printf(line->text, "%s(another stack)", separator);
    }
    if (count == 0)
        g_string_append(line->text, " none");
}

static void describe_spawn(const struct event_line *line)
{
    uint64_t flags = line->event->spawn.flags;
    g_string_append(line->text, flags & SPAWN_THREAD          ? "thread"
                                : flags & SPAWN_SHARES_MEMORY ? "process that shares memory"
                                                              : "process");
}

static void describe_allocation(const struct event_line *line)
{
    const struct allocation_event *allocation = &line->event->allocation;
    g_string_append_printf(line->text, "0x%" PRIx64 ", ", allocation->address);
    if (allocation->allocator != ALLOCATOR_UNDONE)
        g_string_append_printf(line->text, "%" PRIu64 " bytes, ", allocation->size);
    g_string_append(line->text, allocator_word(allocation->allocator));
    add_pointer(line, " for ", allocation->return_pc);
}

static void add_range(const struct event_line *line, uint64_t address, uint64_t size)
{
    g_string_append_printf(line->text, "0x%" PRIx64, address);
    if (size)
        g_string_append_printf(line->text, ", %" PRIu64 " bytes", size);
}

static void describe_release(const struct event_line *line)
{
    add_range(line, line->event->release.address, line->event->release.size);
}

static void describe_signal_stack(const struct event_line *line)
{
    add_range(line, line->event->signal_stack.address, line->event->signal_stack.size);
}

static void describe_watch(const struct event_line *line)
{
    add_site(line);
    add_pointer(line, " = ", line->event->watch.address);
    g_string_append_printf(line->text, ", %" PRIu64 " bytes", line->event->watch.size);
}

static void describe_value(const struct event_line *line)
{
    add_site(line);
    add_value(line, " = ", line->event->value.value);
}

static void describe_return(const struct event_line *line)
{
    add_site(line);
    add_value(line, " = ", line->event->call_return.result);
}

static void describe_call(const struct event_line *line)
{
    add_site(line);
    add_arguments(line, line->event->call.arguments, EVENT_ARGUMENTS, line->event->call.unknown_arguments);
    if (line->event->call.is_restated)
        g_string_append(line->text, ", restated");
}

static void add_sync_call(const struct event_line *line, uint64_t call, uint64_t object)
{
    g_string_append(line->text, sync_call_word(call));
    if (call < SYNC_OMP_TASK_WAIT || (call >= SYNC_OMP_CALLBACK && call <= SYNC_OMP_NEW_TASK_LOOP))
        add_pointer(line, " ", object);
}

static void describe_sync(const struct event_line *line)
{
    add_sync_call(line, line->event->sync.call, line->event->sync.arguments[0]);
}

static void describe_sync_return(const struct event_line *line)
{
    const struct sync_return_event *returned = &line->event->sync_return;
    add_sync_call(line, returned->call, returned->arguments[0]);
    g_string_append_printf(line->text, " = %d", (int)returned->result);
}

const char *dump_describe_event(const struct trace_info *info, struct listing *listing, const struct row *row,
                                GString *text)
{
    static void (*const describers[])(const struct event_line *line) = {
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
        [EVENT_RETURN] = describe_return,
        [EVENT_SYNC] = describe_sync,
        [EVENT_SYNC_RETURN] = describe_sync_return,
        [EVENT_SIGNAL_STACK] = describe_signal_stack,
    };
    uint32_t type = row->event->type;
    if (type >= G_N_ELEMENTS(describers) || !describers[type])
        return NULL;
    describers[type](&(struct event_line){info, listing, row, row->event, g_string_truncate(text, 0)});
    return event_kind_of(type)->word;
}
