/* cache.c: `furrow cache`. */
#include "cli/verbs/cache/cache.h"

#include <stdlib.h>

#include "cli/input/option_numbers.h"
#include "cli/input/options.h"
#include "cli/input/reading.h"
#include "cli/input/verb.h"
#include "cli/print/message.h"
#include "cli/print/modelling.h"
#include "cli/settings/cache_settings.h"

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_CALLGRIND };
enum { USUAL_TOP = 20 };

const char *const miss_class_names[MISS_CLASSES] = {"cold", "capacity", "conflict", "coherence"};
const char *const hybrid_part_names[PARTS] = {"SRAM", "NVM"};

static struct {
    char *by, *top, *format, *warm_first, *output;
    gboolean json, classify, plain;
} given;

static const GOptionEntry entries[] = {
    {"by", 0, 0, G_OPTION_ARG_FILENAME, &given.by,
     "Break the counts down by function, line, object or process", "WHAT"},
    {"top", 0, 0, G_OPTION_ARG_FILENAME, &given.top, "Show N of those rows; 0 for all (20 as text, else all)",
     "N"},
    {"classify", 0, 0, G_OPTION_ARG_NONE, &given.classify,
     "Count cold, capacity, conflict and coherence misses", NULL},
    MODELLING_WARM_OPTION(&given.warm_first),
    {"format", 0, 0, G_OPTION_ARG_FILENAME, &given.format, "text (the default), json or callgrind", "NAME"},
    {"plain", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &given.plain, "Take no short cuts; for tests",
     NULL},
    READING_JSON_OPTION(&given.json),
    READING_OUTPUT_OPTION(&given.output),
    G_OPTION_ENTRY_NULL,
};

struct request {
    struct cache_job job;
    int format;
    uint64_t top;
};

static const char *conflict_in(const struct request *request)
{
    if (given.json && request->format != FORMAT_JSON)
        return "give --json or --format, not both";
    if (request->format == FORMAT_CALLGRIND && request->job.by > BY_LINE && given.by)
        return "the Callgrind format is by function and line; leave out --by";
    if (request->format == FORMAT_CALLGRIND && given.top)
        return "the Callgrind format holds every line; leave out --top";
    return given.top && !given.by ? "--top limits the rows of --by; give that too" : NULL;
}

static bool read_request(struct request *request)
{
    static const char *const by_names[] = {"function", "line", "object", "process", NULL};
    static const char *const format_names[] = {"text", "json", "callgrind", NULL};
    int by = BY_NOTHING;
    *request = (struct request){.job = {.classify = given.classify, .plain = given.plain},
                                .format = given.json ? FORMAT_JSON : FORMAT_TEXT};
    if (!cache_settings_read(&request->job.config) || !options_choose("--by", given.by, by_names, &by) ||
        !options_choose("--format", given.format, format_names, &request->format))
        return false;
    request->job.by = (enum cache_by)by;
    const char *conflict = conflict_in(request);
    if (conflict)
        message_error("%s", conflict);
    if (request->format == FORMAT_CALLGRIND)
        request->job.by = BY_PLACE;
    request->top = request->format == FORMAT_TEXT ? USUAL_TOP : 0;
    return !conflict && option_parse_count("--top", given.top, &request->top) &&
           option_parse_count("--warm-first", given.warm_first, &request->job.warm_first);
}

static bool has_result(const struct cache_job *job, const struct cache_result *result)
{
    uint64_t accesses = 0;
    for (enum level level = 0; level < LEVELS; level++)
        accesses += sum_of_kinds(result->levels[level].accesses);
    if (!modelling_has_counts(accesses, result->instructions, result->warmup_instructions,
                              "reaches these caches"))
        return false;
    bool lacks_lines = job->by == BY_LINE || job->by == BY_PLACE;
    for (size_t i = 0; lacks_lines && i < result->row_count; i++)
        lacks_lines = !result->rows[i]->file;
    if (lacks_lines)
        message_warning(
            "no source lines were found, so the rows are functions; build the program with -g, and "
            "keep it where it ran");
    return true;
}

static bool print_result(const struct input *input, const struct request *request,
                         const struct cache_result *result)
{
    static void (*const printers[])(struct output *, const struct cache_report *) = {
        cache_print_text, cache_print_json, cache_print_callgrind};
    struct output *output = has_result(&request->job, result) ? output_open(given.output) : NULL;
    if (!output)
        return false;
    size_t row_count = request->top ? MIN(request->top, result->row_count) : result->row_count;
    printers[request->format](output, &(struct cache_report){input, &request->job, result, row_count});
    return output_close(output);
}

static int run(char **operands)
{
    struct request request;
    struct input input;
    if (!read_request(&request) ||
        !input_open(&input, &(struct question){"cache", .detail = DETAIL_FULL}, operands))
        return EXIT_ERROR;
    struct cache_model *model = cache_model_new(input.trace, &request.job);
    struct scan *scan = cache_model_scan(model, input.selection);
    cache_model_feed_all(model, scan);
    bool printed = input_finish(&input) && print_result(&input, &request, cache_model_result(model));
    scan_free(scan);
    cache_model_free(model);
    return input_close(&input, printed ? EXIT_SUCCESS : EXIT_ERROR);
}

static int cache_main(int argc, char **argv)
{
    const struct verb_syntax syntax = {
        .about =
            "Plays every access through a model of caches and TLBs, by default this machine's, and counts\n"
            "reads, writes, misses and write-backs. A policy's value may name its level: --prefetch "
            "l2=stride.\n"
            "--function, --watch, --kind, --no-stack and --shared limit what is counted, not what is "
            "modelled.",
        .example = "furrow cache --by function -- ./solver input.dat\n"
                   "furrow cache --l1d 48K,12,64 --l2 none --replacement plru --by object trace.furrow\n"
                   "furrow cache --format callgrind -o callgrind.out trace.furrow",
        .groups = {{"The hierarchy", cache_settings_options()}, {"Options", entries}},
        .takes_input = true,
    };
    g_auto(GStrv) operands = options_parse(&syntax, argc, argv);
    return run(operands);
}

const struct verb cache_verb = {"cache", cache_main,
                                "Count the misses of caches and TLBs, by function, line, object or process"};
