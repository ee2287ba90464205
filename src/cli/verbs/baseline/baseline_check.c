/* baseline_check.c: `furrow baseline check`. Text is printed as it is found, for those who watch a command.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "analysis/baseline/observer.h"
#include "analysis/support/places.h"
#include "cli/input/input.h"
#include "cli/input/options.h"
#include "cli/input/reading.h"
#include "cli/print/exit_status.h"
#include "cli/print/json.h"
#include "cli/print/message.h"
#include "cli/verbs/baseline/baseline.h"
#include "text/units.h"
#include "trace/read/loss.h"

struct check {
    int level;
    gboolean kill, json;
    const char *baseline_path, *output_path;
    struct baseline *baseline;
    struct input input;
    struct places *places;
    struct output *output;
    bool cannot_write;

    GArray *deviations; /* Those that count. */
    guint printed;
    uint64_t found[NOVELTIES];
    uint64_t thread_end; /* After a kill: where the thread that deviated first had got to. */
};

static void note_deviation(void *context, const struct deviation *deviation)
{
    struct check *check = context;
    if (check->kill && check->deviations->len)
        return;
    check->found[deviation->level]++;
    if ((int)deviation->level <= check->level)
        g_array_append_vals(check->deviations, deviation, 1);
}

static bool open_output(struct check *check)
{
    if (!check->output && !check->cannot_write)
        check->output = output_open(check->output_path);
    check->cannot_write = !check->output;
    return check->output;
}

static void append_place(GString *text, struct places *places, struct code_address at)
{
    struct code_name name = places_name(places, at);
    struct source_line line = sources_line(places_sources(places), at);
    g_string_append_printf(text, "%s%s%s+0x%" PRIx64, name.module, name.has_symbol ? "!" : "",
                           name.has_symbol ? name.function : "", name.offset);
    const char *slash = line.file ? strrchr(line.file, '/') : NULL;
    if (line.file)
        g_string_append_printf(text, " (%s:%u)", slash ? slash + 1 : line.file, line.line);
}

static void print_news(struct check *check)
{
    if (check->json || check->printed == check->deviations->len || !open_output(check))
        return;
    for (; check->printed < check->deviations->len; check->printed++) {
        const struct deviation *deviation =
            &g_array_index(check->deviations, struct deviation, check->printed);
        g_autoptr(GString) text = g_string_new(NULL);
        append_place(text, check->places, deviation->at);
        if (deviation->has_from)
            append_place(g_string_append(text, ", from "), check->places, deviation->from);
        output_line(check->output, "new %s  thread %" PRId32 ", instruction %" PRIu64 ": %s%s",
                    novelty_names[deviation->level],
                    trace_info(check->input.trace)->threads[deviation->thread].start.tid, deviation->instr,
                    text->str, deviation->by_signal ? ", by a signal" : "");
    }
    output_flush(check->output);
}

static struct lesson watch(struct check *check)
{
    struct observer *observer =
        observer_new(check->baseline, check->input.trace, &(struct observer_options){note_deviation, check});
    struct scan *scan = scan_new(check->input.selection, TRACKS_SCAN_REQUEST);
    bool killed = false;
    for (const struct batch *batch; !check->cannot_write && (batch = scan_next(scan));) {
        if (!killed)
            observer_add(observer, batch);
        if (!killed && check->kill && check->deviations->len) {
            input_kill(&check->input);
            killed = true;
        }
        if (killed && batch->thread == g_array_index(check->deviations, struct deviation, 0).thread)
            check->thread_end = batch->instr + batch->instruction_count;
        print_news(check);
    }
    struct lesson lesson = observer_finish(observer);
    scan_free(scan);
    print_news(check);
    return lesson;
}

static void add_place(json_object *object, struct places *places, struct code_address at)
{
    struct code_name name = places_name(places, at);
    struct source_line line = sources_line(places_sources(places), at);
    json_add_text(object, "function", name.function);
    json_add_count(object, "offset", name.offset);
    json_add_text(object, "module", name.module);
    json_add_address(object, "address", at.address);
    json_add_source(object, line.file, line.line);
}

static uint64_t instructions_until_killed(const struct check *check)
{
    uint64_t start = g_array_index(check->deviations, struct deviation, 0).instr;
    return MAX(check->thread_end, start) - start;
}

static void print_json(struct check *check, uint64_t instructions)
{
    const struct trace_info *info = trace_info(check->input.trace);
    json_object *root = json_object_new_object(), *found = json_object_new_object();
    json_add_text(root, "level", novelty_names[check->level]);
    json_add_count(root, "instructions", instructions);
    json_object *deviations = json_add_array(root, "deviations");
    for (guint i = 0; i < check->deviations->len; i++) {
        const struct deviation *deviation = &g_array_index(check->deviations, struct deviation, i);
        const struct thread_start *thread = &info->threads[deviation->thread].start;
        json_object *object = json_append_object(deviations);
        json_add_text(object, "kind", novelty_names[deviation->level]);
        json_add_integer(object, "pid", info->images[thread->image].start.pid);
        json_add_integer(object, "tid", thread->tid);
        json_add_count(object, "instr", deviation->instr);
        add_place(object, check->places, deviation->at);
        json_add_flag(object, "by_signal", deviation->by_signal);
        if (deviation->has_from) {
            json_object *from = json_object_new_object();
            add_place(from, check->places, deviation->from);
            json_object_object_add(object, "from", from);
        }
    }
    for (int level = 0; level < NOVELTIES; level++)
        json_add_count(found, novelty_names[level], check->found[level]);
    json_object_object_add(root, "new", found);
    json_add_flag(root, "killed", check->input.was_killed && check->thread_end);
    if (check->thread_end)
        json_add_count(root, "delay_instructions", instructions_until_killed(check));
    input_add_json(&check->input, root);
    json_print(check->output, root);
}

static void print_summary(struct check *check, uint64_t instructions)
{
    guint count = check->deviations->len;
    output_line(check->output, "%s deviation%s at level %s in %s instructions%s.",
                count ? units_exact(count).text : "No", units_plural(count), novelty_names[check->level],
                units_exact(instructions).text, reading_scope(check->input.trace));
    for (int level = check->level + 1; level < NOVELTIES; level++) {
        if (check->found[level])
            output_line(check->output, "Not counted at this level: %s new %s%s.",
                        units_exact(check->found[level]).text, novelty_names[level],
                        units_plural(check->found[level]));
    }
    if (check->thread_end)
        output_line(check->output, "%s; its thread ran %s instructions from the deviation on.",
                    check->input.was_killed ? "The program was killed"
                                            : "The program had ended before it could be killed",
                    units_exact(instructions_until_killed(check)).text);
}

static void warn_of_other_builds(const struct check *check, guint learned)
{
    const GPtrArray *modules = check->baseline->modules;
    for (guint i = learned; i < modules->len; i++) {
        const char *path = ((struct known_module *)modules->pdata[i])->identity.path;
        g_autofree char *name = g_path_get_basename(path);
        guint known = GENERATED_MODULE + 1;
        while (known < learned && !baseline_name_fits_module(
                                      name, ((struct known_module *)modules->pdata[known])->identity.path))
            known++;
        if (known < learned)
            message_warning("%s is another build than the one in %s, so all of its code is new; learn again",
                            path, check->baseline_path);
    }
}

/* Silence about a part that was not seen must not pass for a clean result. */
static void warn_of_blind_spots(const struct check *check, const struct lesson *lesson)
{
    const struct trace_info *info = trace_info(check->input.trace);
    for (size_t i = 0; i < info->image_count && !info->recording.has_windows; i++) {
        if (info->images[i].end.ending == ENDING_NATIVE)
            message_warning("process %d went on natively, and was not checked from there on",
                            info->images[i].start.pid);
    }
    if (check->deviations->len && baseline_count_incomplete(check->baseline))
        message_warning(
            "%s was learned from an incomplete trace, so a deviation may be only what that one lost",
            check->baseline_path);
    if (lesson->added[NEW_PATH] >= CHECK_MAX_NEW_PATHS)
        message_warning("after %s new paths, only code and edges were compared",
                        units_exact(CHECK_MAX_NEW_PATHS).text);
}

static bool run_check(struct check *check)
{
    guint learned = check->baseline->modules->len;
    struct lesson lesson = watch(check);
    if (check->cannot_write || !input_finish(&check->input))
        return false;
    if (lesson.instructions == 0)
        message_error("the selected part of the trace has no instructions");
    if (lesson.instructions == 0 || !open_output(check))
        return false;
    trace_find_damage(check->input.trace);
    warn_of_other_builds(check, learned);
    warn_of_blind_spots(check, &lesson);
    (check->json ? print_json : print_summary)(check, lesson.instructions);
    return true;
}

static int check_input(struct check *check, char **operands)
{
    static const struct question question = {"baseline check", DETAIL_FLOW, .only_instructions = true,
                                             .prints_as_it_reads = true};
    if (!input_open(&check->input, &question, operands))
        return EXIT_ERROR;
    check->places = places_new(check->input.trace);
    check->deviations = g_array_new(false, false, sizeof(struct deviation));
    bool checked = run_check(check);
    bool written = check->output && output_close(check->output);
    int status = checked && written
                     ? reading_verdict(check->input.trace, check->deviations->len, "deviations")
                     : EXIT_ERROR;
    g_array_unref(check->deviations);
    places_free(check->places);
    return input_close(&check->input, status);
}

int baseline_check(int argc, char **argv)
{
    struct check check = {.level = NEW_EDGE};
    g_autofree char *level = NULL;
    g_autofree char *output_path = NULL;
    const GOptionEntry entries[] = {
        {"level", 0, 0, G_OPTION_ARG_FILENAME, &level, "What counts: code; edge too (the default); path too",
         "LEVEL"},
        {"kill", 0, 0, G_OPTION_ARG_NONE, &check.kill, "End the program at the first deviation", NULL},
        READING_JSON_OPTION(&check.json),
        READING_OUTPUT_OPTION(&output_path),
        G_OPTION_ENTRY_NULL,
    };
    const struct verb_syntax syntax = {
        .usage = "[SELECTION] [OPTIONS] BASELINE (TRACE | -- COMMAND [ARG...] | --attach PID)",
        .about = "Reports the code, edges and paths that a run takes and the baseline lacks. The exit\n"
                 "status is 1 if any count. This detects, and does not prevent: with --kill the program\n"
                 "runs on for some 40 ms after a deviation, and for longer while the check is behind.",
        .example = "furrow baseline check --level path app.baseline trace.furrow\n"
                   "furrow baseline check --kill app.baseline -- ./app input",
        .groups = {{"Options", entries}},
        .takes_input = true,
    };
    g_auto(GStrv) operands = options_parse(&syntax, argc, argv);
    if (check.kill && !input_is_command()) {
        message_error("--kill needs a running program: a command after '--', or --attach");
        return EXIT_ERROR;
    }
    check.baseline_path = operands[0];
    check.output_path = output_path;
    if (options_choose("--level", level, novelty_names, &check.level))
        check.baseline = baseline_open(argv[0], operands[0]);
    int status = check.baseline ? check_input(&check, operands + 1) : EXIT_ERROR;
    baseline_free(check.baseline);
    return status;
}
