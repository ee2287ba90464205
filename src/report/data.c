#include "report/data.h"

#include "analysis/cache/cache_analysis.h"
#include "analysis/info/info_analysis.h"
#include "analysis/paths/paths_analysis.h"
#include "analysis/phases/phases_analysis.h"
#include "analysis/phases/plot.h"
#include "analysis/races/races_analysis.h"
#include "analysis/reuse/reuse_analysis.h"
#include "analysis/support/references.h"
#include "trace/read/loss.h"

enum { TOP_FUNCTIONS = 200, TOP_PATHS = 25, TOP_MISSES = 200, MAX_PLOT_BYTES = 1 << 20 };
enum { LEAST_CURVE_LINES = 16, STEPS_AN_OCTAVE = 4 };

struct section_source {
    const struct study *study;
    const struct json_provenance *provenance;
};

static json_object *section_of(const struct section_source *source, const struct analysis *analysis,
                               void *answer)
{
    return json_document_object(analysis->to_json(answer), source->provenance);
}

static json_object *absence(const char *reason)
{
    json_object *object = json_object_new_object();
    json_add_text(object, "absent", reason);
    return object;
}

static json_object *functions_data(const struct section_source *source)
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

static json_object *paths_data(const struct section_source *source)
{
    const struct study *study = source->study;
    struct paths_answer answer;
    paths_answer_init(&answer, selection_trace(study->job->input.selection),
                      study->paths_with_warmup ? study->paths_with_warmup : study->intervals->profile,
                      &(struct paths_settings){.top = TOP_PATHS, .disassemble = true});
    json_object *object = section_of(source, &paths_analysis, &answer);
    paths_answer_clear(&answer);
    return object;
}

static json_object *phases_data(const struct section_source *source)
{
    const struct study *study = source->study;
    struct phases_answer answer = {study->job->input, study->intervals, study->phases};
    json_object *object = section_of(source, &phases_analysis, &answer);
    json_object_object_del(object, "labels");
    json_object_object_del(object, "threads");
    return object;
}

static json_object *timeline_data(const struct section_source *source)
{
    g_autofree char *svg = phases_plot(source->study->phases, "");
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

static void describe_heat_row(json_object *object, const struct section_source *source,
                              const struct heat_row *row)
{
    add_heat_end(object, "first", trace_info(source->provenance->trace), row->first);
    add_heat_end(object, "last", trace_info(source->provenance->trace), row->last);
    json_add_flag(object, "after_gap", row->after_hole);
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

static json_object *heat_data(const struct section_source *source)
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

static json_object *reuse_data(const struct section_source *source)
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
    struct reuse_answer answer = {memory->reuse_job, memory->reuse, result, .sizes = sizes};
    return section_of(source, &reuse_analysis, &answer);
}

static json_object *misses_data(const struct section_source *source, enum study_model model)
{
    const struct memory_study *memory = source->study->memory;
    const struct cache_result *result = cache_model_result(memory->models[model]);
    if (result->row_count == 0)
        return absence(memory->plan.period ? "the sampled stretches have no selected access; try --budget 0"
                                           : "no access that the selection keeps reaches these caches");
    struct cache_answer answer = {&memory->cache_jobs[model], result, MIN(result->row_count, TOP_MISSES)};
    json_object *object = section_of(source, &cache_analysis, &answer);
    json_add_count(object, "distinct", result->row_count);
    json_add_count(object, "whole_instructions", memory->instructions);
    json_add_count(object, "stretches", memory->plan.period ? STUDY_SPANS : 0);
    return object;
}

static json_object *function_misses_data(const struct section_source *source)
{
    return misses_data(source, MODEL_BY_FUNCTION);
}

static json_object *object_misses_data(const struct section_source *source)
{
    return misses_data(source, MODEL_BY_OBJECT);
}

static json_object *races_data(const struct section_source *source)
{
    const struct race_report *report = races_report(source->study->races);
    json_object *object = section_of(source, &races_analysis, source->study->races);
    json_add_flag(object, "unknown_threads", report->unknown_threads);
    return object;
}

static json_object *sharing_data(const struct section_source *source)
{
    return section_of(source, &sharing_analysis, source->study->sharing);
}

static const struct section {
    const char *key;
    enum study_part part;
    json_object *(*describe)(const struct section_source *source);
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

/* The page describes the whole trace, whatever is selected. */
static json_object *info_data(const struct section_source *source)
{
    struct analysis_input whole = source->study->job->input;
    whole.criteria = &(struct criteria){0};
    void *answer = info_analysis.run(&whole, NULL, NULL);
    json_object *object = section_of(source, &info_analysis, answer);
    info_analysis.free(answer);
    return object;
}

static uint64_t selected_instructions(const struct study *study)
{
    return study->job->input.criteria->functions && study->intervals ? study->intervals->profile->instructions
                                                                     : study->instructions;
}

json_object *report_data(const struct study *study, const struct json_provenance *provenance)
{
    const struct section_source source = {study, provenance};
    json_object *data = json_object_new_object();
    for (const struct section *section = sections; section < sections + G_N_ELEMENTS(sections); section++) {
        const char *reason = study->absent[section->part];
        json_object_object_add(data, section->key, reason ? absence(reason) : section->describe(&source));
    }
    json_add_count(data, "instructions", selected_instructions(study));
    json_add_count(data, "thread_limit", study->thread_limit);
    json_add_flag(data, "excerpt", trace_is_excerpt(provenance->trace));
    json_object_object_add(data, "info", info_data(&source)); /* Last, when all damage has been met. */
    return data;
}
