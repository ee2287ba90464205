/* races.c: `furrow races`. */
#include "analysis/races/races.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cli/input/input.h"
#include "cli/input/options.h"
#include "cli/input/reading.h"
#include "cli/input/verb.h"
#include "cli/print/json.h"
#include "cli/print/message.h"
#include "cli/verb_json.h"
#include "text/units.h"
#include "trace/read/loss.h"

static void print_stack(struct output *output, const struct race_stack *stack)
{
    for (const struct race_frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        if (frame->source.file)
            output_line(output, "      %s  %s:%u", frame->function, frame->source.file, frame->source.line);
        else
            output_line(output, "      %s  %s+0x%" PRIx64, frame->function, frame->module, frame->address);
    }
}

static void print_access(struct output *output, const char *lead, const struct race_access *access)
{
    output_line(output, "  %s %s of %" PRIu64 " byte%s by thread %d", lead,
                access->frees    ? "free"
                : access->writes ? "write"
                                 : "read",
                access->size, units_plural(access->size), access->tid);
    print_stack(output, &access->stack);
}

static void print_race(struct output *output, size_t number, const struct race *race)
{
    g_autofree char *name =
        race->object ? g_strdup_printf("%s+%" PRIu64 ", ", race->object, race->offset) : NULL;
    output_line(output, "Race %zu: on %sat 0x%" PRIx64 " in process %d", number, name ? name : "memory ",
                race->address, race->pid);
    print_access(output, "First, a", &race->first);
    print_access(output, "Then a", &race->second);
    if (race->object && race->object_kind == OBJECT_STACK && race->object_tid)
        output_line(output, "  The stack is that of thread %d", race->object_tid);
    if (race->allocation.count) {
        output_line(output, "  The block of %" PRIu64 " byte%s was allocated by thread %d", race->object_size,
                    units_plural(race->object_size), race->object_tid);
        print_stack(output, &race->allocation);
    }
    output_printf(output, "\n");
}

static void print_text(struct output *output, const struct race_report *report, const char *scope)
{
    for (size_t i = 0; i < report->count && !output->error; i++)
        print_race(output, i + 1, &report->races[i]);
    if (report->count)
        output_printf(output, "%zu data race%s", report->count, units_plural(report->count));
    else
        output_printf(output, "No data races");
    if (report->threads)
        output_printf(output, " among %zu threads", report->threads);
    output_printf(output, "%s", scope);
    if (!report->threads)
        output_printf(output, ": no selected process ran a second thread");
    if (report->suppressed)
        output_printf(output, "; %zu suppressed", report->suppressed);
    output_printf(output, ".\n");
}

static void add_frame(json_object *object, const struct race_frame *frame)
{
    json_add_text(object, "function", frame->function);
    json_add_source(object, frame->source.file, frame->source.line);
    json_add_text(object, "module", frame->module);
    json_add_address(object, "address", frame->address);
}

static json_object *add_place(json_object *race, const char *key, int32_t tid, const struct race_stack *stack)
{
    json_object *object = json_object_new_object();
    json_object_object_add(race, key, object);
    json_add_integer(object, "tid", tid);
    add_frame(object, &stack->frames[stack->place]);
    json_object *frames = json_add_array(object, "stack");
    for (size_t i = 0; i < stack->count; i++)
        add_frame(json_append_object(frames), &stack->frames[i]);
    return object;
}

static void add_access(json_object *race, const char *key, const struct race_access *access)
{
    json_object *object = add_place(race, key, access->tid, &access->stack);
    json_add_text(object, "kind", access->writes ? "write" : "read");
    json_add_count(object, "size", access->size);
    json_add_flag(object, "frees", access->frees);
}

void races_print_json(struct output *output, const struct input *input, const struct race_report *report)
{
    json_object *result = json_object_new_object(), *races = json_add_array(result, "races");
    for (const struct race *race = report->races; race < report->races + report->count; race++) {
        json_object *object = json_append_object(races);
        json_add_integer(object, "pid", race->pid);
        json_add_address(object, "address", race->address);
        json_add_text_or_null(object, "object", race->object);
        json_object_object_add(object, "offset", race->object ? json_object_new_uint64(race->offset) : NULL);
        json_object_object_add(object, "object_size",
                               race->object ? json_object_new_uint64(race->object_size) : NULL);
        add_access(object, "first", &race->first);
        add_access(object, "second", &race->second);
        if (race->allocation.count)
            add_place(object, "allocation", race->object_tid, &race->allocation);
    }
    json_add_count(result, "suppressed", report->suppressed);
    json_add_count(result, "thread_count", report->threads);
    json_add_flag(result, "gaps", report->has_gaps);
    json_add_flag(result, "shared_memory", report->has_shared_memory);
    input_add_json(input, result);
    json_print(output, result);
}

static int print_report(struct input *input, const struct race_report *report, const result_options *wanted)
{
    trace_find_damage(input->trace);
    if (report->unknown_threads)
        message_warning("threads were made without a C library that has symbols, as in a stripped static "
                        "program; its locks and joins are not known, so reports may be false");
    if (report->has_shared_memory)
        message_warning(
            "processes had writable memory in common; each was judged alone, so races between them are "
            "not reported");
    if (report->has_gaps)
        message_warning("only part of the run was seen, and the rest may have ordered its threads; races "
                        "across the gaps are not reported");
    struct output *output = output_open(wanted->path);
    if (!output)
        return EXIT_ERROR;
    if (wanted->json)
        races_print_json(output, input, report);
    else
        print_text(output, report, reading_scope(input->trace));
    return output_close(output) ? reading_verdict(input->trace, report->count, "races") : EXIT_ERROR;
}

static int find_races(char **operands, struct race_settings *settings, const result_options *wanted)
{
    struct input input;
    if (!input_open(&input, &(struct question){.verb = "races", .detail = DETAIL_FULL}, operands))
        return EXIT_ERROR;
    settings->criteria = input.criteria;
    g_autoptr(GError) error = NULL;
    struct races *races = races_find(input.selection, settings, &error);
    if (!races)
        message_error("%s", error->message);
    int status =
        races && input_finish(&input) ? print_report(&input, races_report(races), wanted) : EXIT_ERROR;
    races_free(races);
    return input_close(&input, status);
}

static bool read_suppressions(struct suppressions *suppressions, char **paths)
{
    g_autoptr(GError) error = NULL;
    while (paths && *paths && suppressions_read(suppressions, *paths, &error))
        paths++;
    if (error)
        message_error("%s", error->message);
    return !error;
}

static int races_main(int argc, char **argv)
{
    g_auto(GStrv) suppression_paths = NULL;
    g_auto(result_options) wanted = {0};
    gboolean trust_gaps = false;
    const GOptionEntry entries[] = {
        {"suppressions", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &suppression_paths,
         "Leave out the races that FILE names; may be repeated", "FILE"},
        {"trust-gaps", 0, 0, G_OPTION_ARG_NONE, &trust_gaps,
         "With --inside: no atomics order threads outside the function", NULL},
        READING_RESULT_OPTIONS(&wanted),
        G_OPTION_ENTRY_NULL,
    };
    const struct verb_syntax syntax = {
        .about =
            "Finds data races: two threads touch the same byte, at least one of them writes, and nothing\n"
            "orders the two accesses. Exits with 1 if there are any. Each line of a suppression file is\n"
            "function:NAME, file:PATH[:LINE], module:PATH, object:NAME, or race:NAME for any of these.",
        .example = "furrow races -- ./server --self-test\n"
                   "furrow races --suppressions known.txt --json -o races.json trace.furrow",
        .groups = {{"Options", entries}},
        .takes_input = true,
    };
    g_auto(GStrv) operands = options_parse(&syntax, argc, argv);
    struct suppressions *suppressions = suppression_paths ? suppressions_new() : NULL;
    struct race_settings settings = {.suppressions = suppressions, .trust_gaps = trust_gaps};
    int status = read_suppressions(suppressions, suppression_paths) ? find_races(operands, &settings, &wanted)
                                                                    : EXIT_ERROR;
    suppressions_free(suppressions);
    return status;
}

const struct verb races_verb = {"races", races_main, "Find data races between threads"};
