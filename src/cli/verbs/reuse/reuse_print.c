/* reuse_print.c: the result of `furrow reuse`, as tables and as JSON. */
#include "cli/verbs/reuse/reuse.h"

#include <inttypes.h>
#include <math.h>

#include "cli/print/json.h"
#include "cli/print/modelling.h"
#include "cli/print/table.h"
#include "text/units.h"

static uint64_t size_at(const struct reuse_report *report, unsigned index)
{
    return g_array_index(report->sizes, uint64_t, index);
}

static double miss_ratio(const struct reuse_report *report, const struct reuse *reuse, uint64_t lines)
{
    return (double)reuse_misses(reuse, lines) / (double)report->result->accesses;
}

/* Absolute, in the miss ratio, over the curve's sizes. */
struct sample_error {
    double mean, most;
};

static struct sample_error measure_error(const struct reuse_report *report)
{
    struct sample_error error = {0};
    for (unsigned i = 0; i < report->sizes->len; i++) {
        uint64_t lines = size_at(report, i);
        double gap =
            fabs(miss_ratio(report, report->reuse, lines) - miss_ratio(report, report->exact, lines));
        error.mean += gap / report->sizes->len;
        error.most = MAX(error.most, gap);
    }
    return error;
}

/* The distances from the size before this one up to this one. */
struct bin {
    uint64_t from, to, accesses;
};

static struct bin bin_at(const struct reuse_report *report, unsigned index)
{
    uint64_t from = index ? size_at(report, index - 1) : 0, to = size_at(report, index);
    return (struct bin){from, to, reuse_misses(report->reuse, from) - reuse_misses(report->reuse, to)};
}

static void print_curve(struct output *output, const struct reuse_report *report)
{
    uint64_t accesses = report->result->accesses;
    struct table *table =
        table_new((const char *[]){">distance below", ">accesses", ">share", ">cache size", ">misses",
                                   ">miss ratio", report->exact ? ">exact" : NULL, NULL});
    for (unsigned i = 0; i < report->sizes->len; i++) {
        struct bin bin = bin_at(report, i);
        table_count(table, bin.to);
        table_count(table, bin.accesses);
        table_share(table, bin.accesses, accesses);
        table_cell(table, "%s", units_size(bin.to * report->job->line_bytes).text);
        table_count(table, reuse_misses(report->reuse, bin.to));
        table_cell(table, "%.3f%%", 100 * miss_ratio(report, report->reuse, bin.to));
        if (report->exact)
            table_cell(table, "%.3f%%", 100 * miss_ratio(report, report->exact, bin.to));
    }
    table_print(table, output);
}

static void print_footprint(struct output *output, const struct reuse_result *result)
{
    struct table *table = table_new((const char *[]){">instructions", ">working set", ">footprint", NULL});
    for (size_t i = 0; i < result->point_count; i++) {
        table_count(table, result->points[i].instructions);
        table_cell(table, "%s", units_size(result->points[i].working_set_bytes).text);
        table_cell(table, "%s", units_size(result->points[i].footprint_bytes).text);
    }
    table_print(table, output);
}

void reuse_print_text(struct output *output, const struct reuse_report *report)
{
    static const char *const nouns[] = {"reads and writes", "fetches", "fetches, reads and writes"};
    const struct reuse_result *result = report->result;
    modelling_print_length(output, result->instructions, result->warmup_instructions);
    output_printf(output, "; %s %s, of which %s cold.\nFootprint: %s, in lines of %s.\n",
                  units_exact(result->accesses).text, nouns[report->job->stream],
                  units_exact(result->cold_accesses).text, units_size(result->footprint_bytes).text,
                  units_size(report->job->line_bytes).text);
    modelling_print_forks(output, report->input->selection);
    if (report->job->sample > 1)
        output_printf(output, "Estimated from one line in %s.\n", units_exact(report->job->sample).text);
    if (report->exact) {
        struct sample_error error = measure_error(report);
        output_printf(output, "Error of the miss ratio, in percentage points: mean %.3f, largest %.3f.\n",
                      100 * error.mean, 100 * error.most);
    }
    output_printf(output, "\n");
    print_curve(output, report);
    output_printf(output, "\n");
    print_footprint(output, result);
}

static json_object *curve_point(const void *context, size_t index)
{
    const struct reuse_report *report = context;
    uint64_t lines = size_at(report, (unsigned)index);
    json_object *point = json_object_new_object();
    json_add_count(point, "bytes", lines * report->job->line_bytes);
    json_add_count(point, "misses", reuse_misses(report->reuse, lines));
    json_object_object_add(point, "miss_ratio",
                           json_object_new_double(miss_ratio(report, report->reuse, lines)));
    if (report->exact)
        json_object_object_add(point, "exact_miss_ratio",
                               json_object_new_double(miss_ratio(report, report->exact, lines)));
    return point;
}

static json_object *distance_bin(const void *context, size_t index)
{
    struct bin bin = bin_at(context, (unsigned)index);
    json_object *object = json_object_new_object();
    json_add_count(object, "from", bin.from);
    json_add_count(object, "to", bin.to);
    json_add_count(object, "accesses", bin.accesses);
    return object;
}

static json_object *footprint_point(const void *context, size_t index)
{
    const struct footprint_point *point = &((const struct reuse_report *)context)->result->points[index];
    json_object *object = json_object_new_object();
    json_add_count(object, "instructions", point->instructions);
    json_add_count(object, "working_set_bytes", point->working_set_bytes);
    json_add_count(object, "footprint_bytes", point->footprint_bytes);
    return object;
}

void reuse_print_json(struct output *output, const struct reuse_report *report)
{
    const struct reuse_result *result = report->result;
    json_object *object = json_object_new_object();
    json_add_text(object, "stream", reuse_stream_names[report->job->stream]);
    json_add_count(object, "line_bytes", report->job->line_bytes);
    json_add_count(object, "sample", report->job->sample);
    json_add_count(object, "instructions", result->instructions);
    json_add_count(object, "warmup_instructions", result->warmup_instructions);
    json_add_count(object, "accesses", result->accesses);
    json_add_count(object, "cold_accesses", result->cold_accesses);
    json_add_count(object, "footprint_bytes", result->footprint_bytes);
    json_add_count(object, "interval", result->interval);
    if (report->exact) {
        struct sample_error error = measure_error(report);
        json_object_object_add(object, "mean_error", json_object_new_double(error.mean));
        json_object_object_add(object, "max_error", json_object_new_double(error.most));
    }
    input_add_json(report->input, object);
    const struct json_list lists[] = {{"curve", report->sizes->len, curve_point},
                                      {"distances", report->sizes->len, distance_bin},
                                      {"footprint", result->point_count, footprint_point}};
    json_print_with_lists(output, object, lists, G_N_ELEMENTS(lists), report);
}
