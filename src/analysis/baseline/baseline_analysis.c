#include "analysis/baseline/baseline_analysis.h"

#include "analysis/baseline/observer.h"
#include "symbols/elf/names.h"
#include "text/text.h"
#include "trace/read/loss.h"

struct run_summary baseline_read_run(struct baseline *baseline, struct selection *selection)
{
    struct observer *observer =
        observer_new(baseline, selection_trace(selection), &(struct observer_options){0});
    struct scan *scan = scan_new(selection, TRACKS_SCAN_REQUEST);
    for (const struct batch *batch; (batch = scan_next(scan));)
        observer_add(observer, batch);
    struct run_summary summary = observer_finish(observer);
    scan_free(scan);
    return summary;
}

bool baseline_add_run(struct baseline *baseline, struct run_summary summary,
                      const struct analysis_input *input, GError **error)
{
    if (summary.instructions == 0)
        return error_set(error, ERROR_NO_MATCH, "the selected part of %s has no instructions",
                         input->path ? input->path : "the run");
    const struct trace *trace = selection_trace(input->selection);
    g_autofree char *command = text_command(trace_info(trace)->images[0].start.argv);
    summary.name = input->path ? input->path : command;
    summary.is_incomplete = !trace_is_complete(trace);
    baseline_add_summary(baseline, summary);
    return true;
}

bool baseline_knows_name(const struct baseline *baseline, const char *name, GError **error)
{
    struct name_pattern *pattern = name_pattern_new(name);
    struct nearest_names *nearest = nearest_names_new(name);
    bool found = g_hash_table_contains(baseline->met_names, name);
    for (guint i = GENERATED_MODULE + 1; i < baseline->modules->len && !found; i++) {
        const struct known_module *module = baseline->modules->pdata[i];
        found = baseline_name_fits_module(name, module->identity.path);
        for (guint j = 0; j < module->functions->len && !found; j++) {
            const char *function = g_array_index(module->functions, struct symbol, j).name;
            found = name_pattern_matches(pattern, function);
            nearest_names_offer(nearest, function);
        }
    }
    name_pattern_free(pattern);
    g_autofree char *list = nearest_names_finish(nearest);
    return found || error_set(error, ERROR_NO_MATCH, "--trust %s: no such module or function ran%s%s", name,
                              list ? "; the nearest are " : "", list ? list : "");
}

struct json_document baseline_json(void *answer)
{
    const struct baseline *baseline = answer;
    json_object *root = json_object_new_object(), *runs = json_add_array(root, "runs");
    uint64_t known[NOVELTIES] = {0};
    for (guint i = 0; i < baseline->summaries->len; i++) {
        const struct run_summary *summary = &g_array_index(baseline->summaries, struct run_summary, i);
        json_object *run = json_append_object(runs);
        json_add_text(run, "name", summary->name);
        json_add_count(run, "instructions", summary->instructions);
        json_add_flag(run, "complete", !summary->is_incomplete);
        for (int level = 0; level < NOVELTIES; level++) {
            json_object *growth = json_object_new_object();
            json_add_count(growth, "new", summary->added[level]);
            json_add_count(growth, "known", known[level] += summary->added[level]);
            json_add_count(growth, "last_new_at", summary->last_new_at[level]);
            json_object_object_add(run, novelty_names[level], growth);
        }
    }
    return (struct json_document){.head = root};
}

static void *run(const struct analysis_input *input, G_GNUC_UNUSED const void *settings, GError **error)
{
    struct baseline *baseline = baseline_new();
    baseline_trust_runtime(baseline);
    if (baseline_add_run(baseline, baseline_read_run(baseline, input->selection), input, error))
        return baseline;
    baseline_free(baseline);
    return NULL;
}

static void free_answer(void *answer)
{
    baseline_free(answer);
}

const struct analysis baseline_analysis = {
    .name = "baseline",
    .detail = DETAIL_FLOW,
    .only_instructions = true,
    .run = run,
    .to_json = baseline_json,
    .free = free_answer,
};
