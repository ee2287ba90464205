/* phases.c: `furrow phases`. */
#include "cli/verbs/phases/phases.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cli/input/input.h"
#include "cli/input/options.h"
#include "cli/input/reading.h"
#include "cli/input/verb.h"
#include "cli/print/json.h"
#include "cli/print/message.h"
#include "cli/print/results.h"
#include "cli/print/table.h"
#include "cli/settings/phases_options.h"
#include "cli/verb_json.h"
#include "text/text.h"
#include "text/units.h"

enum { FUNCTIONS_SHOWN = 3, FUNCTIONS_LISTED = 8, NAME_CHARACTERS = 40 };

static void add_word(GString *command, const char *option, const char *word)
{
    g_autofree char *quoted = text_shell_word(word);
    g_string_append_printf(command, "%s %s", option, quoted);
}

/* Names the thread, as far as the trace has others. An exec keeps the tid. */
static void add_thread(GString *command, const struct trace_info *info, const struct thread *thread)
{
    bool has_others = false, shares_tid = false;
    for (const struct thread *other = info->threads; other < info->threads + info->thread_count; other++) {
        bool counts = other != thread && other->counts.instructions;
        has_others |= counts;
        shares_tid |= counts && other->start.tid == thread->start.tid;
    }
    if (has_others)
        g_string_append_printf(command, " --tid %" PRId32, thread->start.tid);
    if (!shares_tid)
        return;
    g_autoptr(GString) glob = g_string_new(NULL);
    for (const char *at = info->images[thread->start.image].start.exe; *at; at++)
        g_string_append_printf(glob, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    add_word(command, " --exe", glob->str);
}

/* A command that ran left no trace to cut, but a simple one can be run again. NULL if neither will do. */
static char *cutting_command(const struct input *input, const struct interval *interval, uint32_t phase)
{
    const struct trace_info *info = trace_info(input->trace);
    const struct criteria *criteria = input->criteria;
    uint64_t count = interval->end - interval->from;
    if (!input->path) {
        if (info->thread_count > 1 || info->recording.has_windows || info->note_count ||
            criteria->functions || info->images[0].start.origin == ORIGIN_ATTACH)
            return NULL;
        g_autofree char *words = text_command(info->images[0].start.argv);
        return g_strdup_printf("furrow record --skip %" PRIu64 " --run %" PRIu64 " -o phase%" PRIu32
                               ".furrow -- %s",
                               interval->from, count, phase, words);
    }
    GString *command = g_string_new("furrow pack");
    add_thread(command, info, &info->threads[interval->thread]);
    for (guint i = 0; criteria->windows && i < criteria->windows->len; i++)
        g_string_append_printf(command, " --window %" PRIu64, g_array_index(criteria->windows, uint64_t, i));
    for (char **name = criteria->functions; name && *name; name++)
        add_word(command, " --function", *name);
    g_string_append_printf(command, " --from %" PRIu64 " --count %" PRIu64 " -o phase%" PRIu32 ".furrow",
                           interval->from, count, phase);
    add_word(command, "", input->path);
    return g_string_free(command, false);
}

static void add_place(json_object *object, const struct trace_info *info, uint32_t number)
{
    const struct thread_start *thread = &info->threads[number].start;
    json_add_integer(object, "pid", info->images[thread->image].start.pid);
    json_add_integer(object, "tid", thread->tid);
    json_add_count(object, "image", thread->image);
}

static void describe_phase(json_object *object, const struct input *input, const struct phases *phases,
                           uint32_t id)
{
    const struct program_phase *phase = &phases->all[id];
    const struct interval *interval = &phases->intervals[phase->representative];
    json_add_count(object, "id", id);
    json_object_object_add(object, "weight", json_object_new_double(phase_weight(phases, id)));
    json_add_count(object, "intervals", phase->intervals);
    json_add_count(object, "instructions", phase->instructions);
    json_add_count(object, "representative", phase->representative);
    add_place(object, trace_info(input->trace), interval->thread);
    json_add_count(object, "from", interval->from);
    json_add_count(object, "count", interval->end - interval->from);
    g_autofree char *command = cutting_command(input, interval, id);
    json_add_text_or_null(object, "command", command);

    json_object *functions = json_add_array(object, "functions");
    g_autoptr(GArray) ranking = phases_rank(phases, id, false, FUNCTIONS_LISTED);
    for (guint i = 0; i < ranking->len; i++) {
        const struct leader *leader = &g_array_index(ranking, struct leader, i);
        json_object *entry = json_append_object(functions);
        json_add_text(entry, "name", phases->source->function_names->pdata[leader->item]);
        json_object_object_add(entry, "share", json_object_new_double(leader->share));
    }
}

void phases_print_json(struct output *output, const struct input *input, const struct phases *phases)
{
    json_object *root = json_object_new_object();
    json_add_count(root, "interval", phases->source->length);
    json_add_count(root, "instructions", phases->instructions);
    json_object *list = json_add_array(root, "phases");
    for (uint32_t id = 0; id < phases->count; id++)
        describe_phase(json_append_object(list), input, phases, id);
    json_object *threads = json_add_array(root, "threads"), *labels = json_add_array(root, "labels");
    for (size_t i = 0; i < phases->interval_count; i++) {
        json_object_array_add(labels, json_object_new_uint64(phases->labels[i]));
        if (i > 0 && phases->intervals[i].thread == phases->intervals[i - 1].thread)
            continue;
        json_object *entry = json_append_object(threads);
        add_place(entry, trace_info(input->trace), phases->intervals[i].thread);
        json_add_count(entry, "first_interval", i);
    }
    input_add_json(input, root);
    json_print(output, root);
}

static void put_functions(struct table *table, const struct phases *phases, uint32_t id)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GArray) ranking = phases_rank(phases, id, false, FUNCTIONS_SHOWN);
    for (guint i = 0; i < ranking->len; i++) {
        const struct leader *leader = &g_array_index(ranking, struct leader, i);
        const char *name = phases->source->function_names->pdata[leader->item];
        if (i == 0 || leader->share >= 0.01)
            g_string_append_printf(text, "%s%.*s%s %.0f%%", i ? ", " : "", NAME_CHARACTERS, name,
                                   strlen(name) > NAME_CHARACTERS ? "..." : "", 100.0 * leader->share);
    }
    table_cell(table, "%s", text->str);
}

static void print_text(struct output *output, const struct input *input, const struct phases *phases)
{
    const struct trace_info *info = trace_info(input->trace);
    output_printf(output, "%u phase%s in %s interval%s of %s instructions\n\n", phases->count,
                  units_plural(phases->count), units_exact(phases->interval_count).text,
                  units_plural(phases->interval_count), units_exact(phases->source->length).text);
    struct table *table = table_new((const char *[]){">phase", ">weight", ">intervals", ">representative",
                                                     ">tid", ">from", "main functions", NULL});
    for (uint32_t id = 0; id < phases->count; id++) {
        const struct program_phase *phase = &phases->all[id];
        const struct interval *interval = &phases->intervals[phase->representative];
        table_count(table, id);
        table_share(table, phase->instructions, phases->instructions);
        table_count(table, phase->intervals);
        table_count(table, phase->representative);
        table_cell(table, "%" PRId32, info->threads[interval->thread].start.tid);
        table_count(table, interval->from);
        put_functions(table, phases, id);
    }
    table_print(table, output);
    output_printf(output, "\nTo cut the representatives out:\n");
    for (uint32_t id = 0; id < phases->count; id++) {
        g_autofree char *command =
            cutting_command(input, &phases->intervals[phases->all[id].representative], id);
        output_line(output, "  %s",
                    command ? command : "record a trace first, and run furrow phases on that");
        if (!command)
            break;
    }
}

struct request {
    uint64_t interval;
    unsigned max_phases;
    gboolean json;
    char *output_path, *plot_path;
};

static bool write_plot(const struct request *request, const struct input *input, const struct phases *phases)
{
    const struct trace_info *info = trace_info(input->trace);
    struct output *output = output_open(request->plot_path);
    if (!output)
        return false;
    g_autofree char *title =
        text_command(info->images[info->threads[phases->intervals[0].thread].start.image].start.argv);
    phases_plot(output, phases, title);
    return output_close(output);
}

static bool report(const struct request *request, const struct input *input,
                   const struct intervals *intervals)
{
    g_autofree struct phases *phases = phases_find(
        intervals, 0, intervals->count, request->max_phases ? request->max_phases : USUAL_MAX_PHASES);
    if (intervals->count == 1)
        message_warning("all %s instructions lie in one interval; choose a shorter --interval",
                        units_exact(phases->instructions).text);
    struct output *output = output_open(request->output_path);
    if (!output)
        return false;
    (request->json ? phases_print_json : print_text)(output, input, phases);
    return output_close(output) && (!request->plot_path || write_plot(request, input, phases));
}

static int find_phases(const struct request *request, char **operands)
{
    /* The usual interval goes by the length of the run. */
    const struct question question = {
        .verb = "phases", .detail = DETAIL_FLOW, .needs_file = !request->interval, .only_instructions = true};
    struct input input;
    if (!input_open(&input, &question, operands))
        return EXIT_ERROR;
    const struct interval_options options = {
        .length =
            request->interval ? request->interval : intervals_usual_length(input.selection, input.criteria),
        .with_paths = request->plot_path,
    };
    g_autoptr(GError) error = NULL;
    struct intervals *intervals = intervals_read(input.selection, &options, &error);
    bool stopped_early = g_error_matches(error, ERROR_DOMAIN, ERROR_LIMIT);
    bool finished = stopped_early || input_finish(&input);
    if (finished && error)
        message_error("%s", error->message);
    bool reported = finished && intervals && report(request, &input, intervals);
    intervals_free(intervals);
    return input_close(&input, reported ? EXIT_SUCCESS : EXIT_ERROR);
}

static int phases_main(int argc, char **argv)
{
    struct request request = {0};
    const GOptionEntry entries[] = {
        {"plot", 0, 0, G_OPTION_ARG_FILENAME, &request.plot_path,
         "Also draw the phases, functions and hot paths over time", "FILE.svg"},
        READING_JSON_OPTION(&request.json),
        READING_OUTPUT_OPTION(&request.output_path),
        G_OPTION_ENTRY_NULL,
    };
    const struct verb_syntax syntax = {
        .about =
            "Cuts the run into intervals, groups those that run the same code into phases, and picks one\n"
            "interval to stand for each phase, as SimPoint does.",
        .example =
            "furrow phases trace.furrow\nfurrow phases --interval 1M --plot phases.svg -- bzip2 -k big.txt",
        .groups = {{"Phases", phases_options}, {"Options", entries}},
        .takes_input = true,
    };
    g_auto(GStrv) operands = options_parse(&syntax, argc, argv);
    bool is_ready = phases_options_read(&request.interval, &request.max_phases) &&
                    results_declare(request.plot_path, FILE_PLOT);
    int status = is_ready ? find_phases(&request, operands) : EXIT_ERROR;
    g_free(request.output_path);
    g_free(request.plot_path);
    return status;
}

const struct verb phases_verb = {"phases", phases_main,
                                 "Find the phases of a run, and an interval that stands for each"};
