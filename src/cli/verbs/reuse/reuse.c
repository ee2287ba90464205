/* reuse.c: `furrow reuse`. */
#include "cli/verbs/reuse/reuse.h"

#include <inttypes.h>
#include <stdlib.h>

#include "analysis/support/relay.h"
#include "cli/input/option_numbers.h"
#include "cli/input/options.h"
#include "cli/input/reading.h"
#include "cli/input/verb.h"
#include "cli/print/message.h"
#include "cli/print/modelling.h"
#include "text/units.h"

enum { USUAL_LINE_BYTES = 64, MAX_LINE_BYTES = 1 << 30, MAX_SAMPLE = 1000000 };
enum { STEPS_AN_OCTAVE = 4, LEAST_SAMPLED_LINES = 8 };

const char *const reuse_stream_names[] = {"data", "instructions", "all", NULL};

static struct {
    char *line, *stream, *sizes, *interval, *sample, *warm_first, *output;
    gboolean measure_error, json;
} given;

static const GOptionEntry entries[] = {
    {"line", 0, 0, G_OPTION_ARG_FILENAME, &given.line, "The unit of memory: a power of two (64)", "SIZE"},
    {"stream", 0, 0, G_OPTION_ARG_FILENAME, &given.stream, "data (the default), instructions or all",
     "WHICH"},
    {"sizes", 0, 0, G_OPTION_ARG_FILENAME, &given.sizes,
     "The curve's cache sizes; 'all' for each at which it falls", "LIST"},
    {"interval", 0, 0, G_OPTION_ARG_FILENAME, &given.interval, "Give the footprint every N instructions",
     "N"},
    {"sample", 0, 0, G_OPTION_ARG_FILENAME, &given.sample,
     "Estimate from one line in N: quicker, and smaller", "N"},
    {"measure-error", 0, 0, G_OPTION_ARG_NONE, &given.measure_error,
     "Find the exact curve too, and give the sample's error", NULL},
    MODELLING_WARM_OPTION(&given.warm_first),
    READING_JSON_OPTION(&given.json),
    READING_OUTPUT_OPTION(&given.output),
    G_OPTION_ENTRY_NULL,
};

static const char *problem_in(const struct reuse_job *job)
{
    if (!job->line_bytes || job->line_bytes & (job->line_bytes - 1) || job->line_bytes > MAX_LINE_BYTES)
        return "--line must be a power of two from 1 to 1G";
    if (!job->sample || job->sample > MAX_SAMPLE)
        return "--sample must be from 1 to 1M; 100 follows one line in a hundred";
    if (given.interval && !job->interval)
        return "--interval cannot be 0";
    return given.measure_error && !given.sample ? "--measure-error is the error of --sample; give that too"
                                                : NULL;
}

static bool read_job(struct reuse_job *job)
{
    int stream = STREAM_DATA;
    *job = (struct reuse_job){.line_bytes = USUAL_LINE_BYTES, .sample = 1};
    if (!option_parse_size("--line", given.line, &job->line_bytes) ||
        !options_choose("--stream", given.stream, reuse_stream_names, &stream) ||
        !option_parse_count("--interval", given.interval, &job->interval) ||
        !option_parse_count("--sample", given.sample, &job->sample) ||
        !option_parse_count("--warm-first", given.warm_first, &job->warm_first))
        return false;
    job->stream = (enum reuse_stream)stream;
    const char *problem = problem_in(job);
    if (problem)
        message_error("%s", problem);
    return !problem;
}

static bool wants_every_size(void)
{
    return g_strcmp0(given.sizes, "all") == 0;
}

static int ascending(const void *one, const void *other)
{
    return (*(const uint64_t *)one > *(const uint64_t *)other) -
           (*(const uint64_t *)one < *(const uint64_t *)other);
}

static bool read_sizes(const struct reuse_job *job, GArray *sizes)
{
    if (!given.sizes || wants_every_size())
        return true;
    g_auto(GStrv) words = g_strsplit(*given.sizes ? given.sizes : " ", ",", 0);
    for (char **word = words; *word; word++) {
        uint64_t size_bytes = 0;
        if (!option_parse_size("--sizes", g_strstrip(*word), &size_bytes))
            return false;
        uint64_t lines = size_bytes / job->line_bytes;
        if (size_bytes % job->line_bytes || lines < job->sample) {
            message_error("--sizes: %s is not a whole number of %" PRIu64 "-byte lines, of at least %" PRIu64,
                          *word, job->line_bytes, job->sample);
            return false;
        }
        g_array_append_val(sizes, lines);
    }
    g_array_sort(sizes, ascending);
    return true;
}

/* Up to the first power of two that holds the footprint, and at which only cold misses are left. */
static void choose_sizes(const struct reuse_report *report, GArray *sizes)
{
    const struct reuse_job *job = report->job;
    uint64_t least = job->sample > 1 ? job->sample * LEAST_SAMPLED_LINES : 1;
    uint64_t most =
        MAX(MAX(report->result->enough_lines, report->result->footprint_bytes / job->line_bytes), least);
    for (uint64_t lines = least; wants_every_size() && lines <= most; lines += job->sample) {
        if (lines == least ||
            reuse_misses(report->reuse, lines) != reuse_misses(report->reuse, lines - job->sample))
            g_array_append_val(sizes, lines);
    }
    for (uint64_t lines = 1; !wants_every_size();) {
        uint64_t octave = UINT64_C(1) << (g_bit_storage(lines) - 1);
        if (lines >= least)
            g_array_append_val(sizes, lines);
        if (lines == octave && lines >= most)
            break;
        lines += given.json ? MAX(octave / STEPS_AN_OCTAVE, 1) : octave;
    }
}

static bool has_result(const struct reuse_job *job, const struct reuse_result *result)
{
    g_autofree char *condition = g_strdup_printf("is in --stream %s", reuse_stream_names[job->stream]);
    if (!modelling_has_counts(result->accesses, result->instructions, result->warmup_instructions, condition))
        return false;
    if (!result->footprint_bytes) {
        message_error("--sample %" PRIu64 " followed none of the lines that were used; lower it",
                      job->sample);
        return false;
    }
    if (job->interval && result->interval != job->interval)
        message_warning("--interval %s would give over %s points, so it became %s", given.interval,
                        units_exact(REUSE_MAX_INTERVALS).text, units_exact(result->interval).text);
    return true;
}

static bool print_result(struct reuse_report *report, GArray *sizes)
{
    struct output *output = has_result(report->job, report->result) ? output_open(given.output) : NULL;
    if (!output)
        return false;
    if (sizes->len == 0)
        choose_sizes(report, sizes);
    report->sizes = sizes;
    (given.json ? reuse_print_json : reuse_print_text)(output, report);
    return output_close(output);
}

static void feed_each(void *list, const struct batch *batch)
{
    for (struct reuse **reuse = list; *reuse; reuse++)
        reuse_feed(*reuse, batch);
}

static int run(char **operands)
{
    struct reuse_job job;
    struct input input;
    g_autoptr(GArray) sizes = g_array_new(false, false, sizeof(uint64_t));
    if (!read_job(&job) || !read_sizes(&job, sizes) ||
        !input_open(&input, &(struct question){"reuse", .detail = DETAIL_FULL}, operands))
        return EXIT_ERROR;
    struct reuse_job exact_job = job;
    exact_job.sample = 1;
    struct reuse *reuse = reuse_new(&job), *exact = given.measure_error ? reuse_new(&exact_job) : NULL;
    struct scan *scan = scan_new(input.selection, REUSE_SCAN_REQUEST);
    relay_scan(scan, job.stream != STREAM_DATA, feed_each, (struct reuse *[]){reuse, exact, NULL});
    if (exact)
        reuse_finish(exact);
    struct reuse_report report = {&input, &job, reuse, reuse_finish(reuse), .exact = exact};
    bool printed = input_finish(&input) && print_result(&report, sizes);
    scan_free(scan);
    reuse_free(reuse);
    reuse_free(exact);
    return input_close(&input, printed ? EXIT_SUCCESS : EXIT_ERROR);
}

static int reuse_main(int argc, char **argv)
{
    const struct verb_syntax syntax = {
        .about = "Finds how many other lines are used between two uses of a line. From that follow the miss "
                 "ratio\n"
                 "of a fully associative LRU cache of any size, and the footprint over time.\n"
                 "--function, --watch, --kind, --no-stack and --shared limit what is counted, not what is "
                 "modelled.",
        .example = "furrow reuse -- ./solver input.dat\n"
                   "furrow reuse --line 4K --sizes 256K,6M --json trace.furrow\n"
                   "furrow reuse --sample 100 trace.furrow",
        .groups = {{"Options", entries}},
        .takes_input = true,
    };
    g_auto(GStrv) operands = options_parse(&syntax, argc, argv);
    return run(operands);
}

const struct verb reuse_verb = {
    "reuse", reuse_main, "Show reuse distances, the miss ratio of every cache size, and the footprint"};
