/* report_data.c: a section that has a verb holds what that verb prints under --json. One that has no result
 * holds only "absent", with the reason. */
#include "cli/verbs/report/report.h"

#include <json-c/json_tokener.h>

#include "analysis/support/references.h"
#include "cli/print/json.h"
#include "cli/verb_json.h"
#include "cli/verbs/cache/cache.h"
#include "cli/verbs/paths/paths_print.h"
#include "cli/verbs/phases/phases.h"
#include "cli/verbs/reuse/reuse.h"
#include "trace/read/loss.h"

enum { TOP_FUNCTIONS = 200, TOP_PATHS = 25, TOP_MISSES = 200, TOP_LINES = 50, MAX_PLOT_BYTES = 1 << 20 };
enum { LEAST_CURVE_LINES = 16, STEPS_AN_OCTAVE = 4 };

struct source {
    const struct input *input;
    const struct study *study;
};

static struct output *begin_capture(void)
{
    return output_open_memory(g_string_new(NULL));
}

static char *end_capture(struct output *output)
{
    GString *text = output->memory;
    output_close(output);
    return g_string_free(text, false);
}

static json_object *end_json(struct output *output)
{
    g_autofree char *text = end_capture(output);
    json_object *object = json_tokener_parse(text);
    g_assert(object);
    return object;
}

static json_object *absence(const char *reason)
{
    json_object *object = json_object_new_object();
    json_add_text(object, "absent", reason);
    return object;
}

static json_object *functions_data(const struct source *source)
{
    const GArray *functions = source->study->functions;
    json_object *object = json_object_new_object(), *rows = json_add_array(object, "rows");
    json_add_count(object, "instructions", source->study->intervals->profile->instructions);
    json_add_count(object, "distinct", functions->len);
    for (guint i = 0; i < MIN(functions->len, TOP_FUNCTIONS); i++) {
        const struct hot_function *function = &g_array_index(functions, struct hot_function, i);
        json_object *row = json_append_object(rows);
        json_add_text(row, "name", function->name);
        json_add_text(row, "module", function->module);
        json_add_count(row, "instructions", function->instructions);
    }
    return object;
}

static json_object *paths_data(const struct source *source)
{
    const struct intervals *intervals = source->study->intervals;
    struct path_profile *with_warmup = source->study->paths_with_warmup;
    struct path_profile *profile = with_warmup ? with_warmup : intervals->profile;
    g_autoptr(GArray) paths = path_profile_rank(profile, TOP_PATHS);
    g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func(block_note_free);
    struct paths_result result = {.disassemble = true,
                                  .input = source->input,
                                  .profile = profile,
                                  .places = intervals->places,
                                  .output = begin_capture(),
                                  .distinct = profile->paths.paths->len,
                                  .paths = paths,
                                  .blocks = blocks};
    paths_json(&result);
    return end_json(result.output);
}

static json_object *phases_data(const struct source *source)
{
    struct output *output = begin_capture();
    phases_print_json(output, source->input, source->study->phases);
    json_object *object = end_json(output);
    json_object_object_del(object, "labels");
    json_object_object_del(object, "threads");
    return object;
}

static json_object *timeline_data(const struct source *source)
{
    struct output *output = begin_capture();
    phases_plot(output, source->study->phases, "");
    g_autofree char *svg = end_capture(output);
    if (strlen(svg) > MAX_PLOT_BYTES)
        return absence("the picture is too large for this page; furrow phases --plot draws it");
    json_object *object = json_object_new_object();
    json_add_text(object, "svg", svg);
    return object;
}

static void add_heat_end(json_object *row, const char *key, const struct trace_info *info, uint64_t flat)
{
    json_object *end = json_object_new_object();
    uint64_t space = flat >> SPACE_SHIFT;
    bool is_known = space < info->image_count; /* The kernel's pages lie above every space. */
    json_add_address(end, "address", is_known ? flat ^ space << SPACE_SHIFT : flat);
    json_add_integer(end, "pid", is_known ? info->images[space].start.pid : 0);
    json_object_object_add(row, key, end);
}

static void describe_heat_row(json_object *object, const struct source *source, const struct heat_row *row)
{
    add_heat_end(object, "first", trace_info(source->input->trace), row->first);
    add_heat_end(object, "last", trace_info(source->input->trace), row->last);
    json_add_flag(object, "after_gap", row->after_gap);
    json_add_count(object, "samples", row->samples);
    json_add_count(object, "writes", row->writes);
    json_object *objects = json_add_array(object, "objects"), *cells = json_add_array(object, "cells");
    for (size_t i = 0; i < HEAT_ROW_OBJECTS && row->objects[i].samples; i++) {
        json_object *entry = json_append_object(objects);
        json_add_text(entry, "name", row->objects[i].name);
        json_add_count(entry, "samples", row->objects[i].samples);
    }
    for (unsigned i = 0; i < source->study->memory->heat.columns; i++)
        json_object_array_add(cells, json_object_new_uint64(row->cells[i]));
}

static json_object *heat_data(const struct source *source)
{
    const struct heat *heat = &source->study->memory->heat;
    if (heat->rows->len == 0)
        return absence("the selection keeps no read or write");
    json_object *object = json_object_new_object();
    json_add_count(object, "instructions", heat->instructions);
    json_add_count(object, "period", heat->period);
    json_object *times = json_add_array(object, "column_ns"), *rows = json_add_array(object, "rows");
    for (unsigned i = 0; i < heat->columns; i++)
        json_object_array_add(times, json_object_new_uint64(heat->column_ns[i]));
    for (guint i = 0; i < heat->rows->len; i++)
        describe_heat_row(json_append_object(rows), source, &g_array_index(heat->rows, struct heat_row, i));
    return object;
}

static json_object *reuse_data(const struct source *source)
{
    const struct memory_study *memory = source->study->memory;
    const struct reuse_result *result = memory->reuse_result;
    if (!result->footprint_bytes)
        return absence(result->accesses ? "the sample has none of the lines that were used; try --budget 0"
                                        : "the selection keeps no read or write");
    g_autoptr(GArray) sizes = g_array_new(false, false, sizeof(uint64_t));
    uint64_t octave = LEAST_CURVE_LINES * memory->reuse_job.sample;
    uint64_t most =
        2 * MAX(MAX(result->enough_lines, result->footprint_bytes / memory->reuse_job.line_bytes), octave);
    for (uint64_t lines = octave; lines <= most; lines += octave / STEPS_AN_OCTAVE) {
        octave = lines == 2 * octave ? lines : octave;
        g_array_append_val(sizes, lines);
    }
    struct output *output = begin_capture();
    reuse_print_json(output, &(struct reuse_report){source->input, &memory->reuse_job, memory->reuse, result,
                                                    .sizes = sizes});
    return end_json(output);
}

static json_object *misses_data(const struct source *source, enum study_model model)
{
    const struct memory_study *memory = source->study->memory;
    const struct cache_result *result = cache_model_result(memory->models[model]);
    if (result->row_count == 0)
        return absence(memory->plan.period ? "the sampled stretches have no selected access; try --budget 0"
                                           : "no access that the selection keeps reaches these caches");
    struct output *output = begin_capture();
    cache_print_json(output, &(struct cache_report){source->input, &memory->cache_jobs[model], result,
                                                    MIN(result->row_count, TOP_MISSES)});
    json_object *object = end_json(output);
    json_add_count(object, "distinct", result->row_count);
    json_add_count(object, "whole_instructions", memory->instructions);
    json_add_count(object, "stretches", memory->plan.period ? STUDY_STRETCHES : 0);
    return object;
}

static json_object *function_misses_data(const struct source *source)
{
    return misses_data(source, MODEL_BY_FUNCTION);
}

static json_object *object_misses_data(const struct source *source)
{
    return misses_data(source, MODEL_BY_OBJECT);
}

static json_object *races_data(const struct source *source)
{
    const struct race_report *report = races_report(source->study->races);
    struct output *output = begin_capture();
    races_print_json(output, source->input, report);
    json_object *object = end_json(output);
    json_add_flag(object, "unknown_threads", report->unknown_threads);
    return object;
}

static json_object *sharing_data(const struct source *source)
{
    struct output *output = begin_capture();
    sharing_print_json(output, source->input, source->study->sharing, TOP_LINES);
    return end_json(output);
}

static const struct section {
    const char *key;
    enum study_part part;
    json_object *(*describe)(const struct source *source);
} sections[] = {
    {"functions", STUDY_FLOW, functions_data},
    {"paths", STUDY_FLOW, paths_data},
    {"phases", STUDY_FLOW, phases_data},
    {"timeline", STUDY_FLOW, timeline_data},
    {"heat", STUDY_MEMORY, heat_data},
    {"reuse", STUDY_MEMORY, reuse_data},
    {"function_misses", STUDY_MEMORY, function_misses_data},
    {"object_misses", STUDY_MEMORY, object_misses_data},
    {"races", STUDY_RACES, races_data},
    {"sharing", STUDY_SHARING, sharing_data},
};

json_object *report_data(const struct input *input, const struct study *study)
{
    json_object *data = json_object_new_object();
    for (const struct section *section = sections; section < sections + G_N_ELEMENTS(sections); section++) {
        const char *reason = study->absent[section->part];
        json_object_object_add(data, section->key,
                               reason ? absence(reason) : section->describe(&(struct source){input, study}));
    }
    json_add_count(data, "instructions", study->instructions);
    json_add_count(data, "thread_limit", study->thread_limit);
    json_add_flag(data, "excerpt", trace_is_excerpt(input->trace));
    struct output *output = begin_capture(); /* Last, when all damage has been met. */
    info_print_json(output, input, NULL);
    json_object_object_add(data, "info", end_json(output));
    return data;
}
