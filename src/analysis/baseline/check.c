#include "analysis/baseline/check.h"

static void note_deviation(void *context, const struct deviation *deviation)
{
    struct check *check = context;
    if (check->settings.kill && check->deviations->len)
        return;
    check->found[deviation->level]++;
    if (deviation->level <= check->settings.level)
        g_array_append_vals(check->deviations, deviation, 1);
}

void check_run(struct check *check, struct baseline *baseline, struct selection *selection,
               const struct check_settings *settings)
{
    struct trace *trace = selection_trace(selection);
    *check = (struct check){*settings,
                            baseline,
                            trace,
                            places_new(trace),
                            baseline->modules->len,
                            .deviations = g_array_new(false, false, sizeof(struct deviation))};
    struct observer *observer =
        observer_new(baseline, trace, &(struct observer_options){note_deviation, check});
    struct scan *scan = scan_new(selection, TRACKS_SCAN_REQUEST);
    bool killed = false, goes_on = true;
    for (const struct batch *batch; goes_on && (batch = scan_next(scan));) {
        if (!killed)
            observer_add(observer, batch);
        if (!killed && settings->kill && check->deviations->len) {
            settings->kill(settings->context);
            killed = true;
        }
        if (killed && batch->thread == g_array_index(check->deviations, struct deviation, 0).thread)
            check->thread_end = batch->instr + batch->instruction_count;
        goes_on = settings->progress(settings->context, check);
    }
    check->summary = observer_finish(observer);
    scan_free(scan);
    settings->progress(settings->context, check);
}

void check_clear(struct check *check)
{
    g_array_unref(check->deviations);
    places_free(check->places);
}

bool check_is_other_build(const struct check *check, const struct known_module *module)
{
    g_autofree char *name = g_path_get_basename(module->identity.path);
    for (guint i = GENERATED_MODULE + 1; i < check->learned_modules; i++) {
        const struct known_module *learned = check->baseline->modules->pdata[i];
        if (baseline_name_fits_module(name, learned->identity.path))
            return true;
    }
    return false;
}

static void add_place(json_object *object, struct places *places, struct code_address at)
{
    struct code_name name = places_name(places, at);
    struct source_line line = sources_line(places_sources(places), at);
    json_add_text(object, "function", name.function);
    json_add_text(object, "symbol", name.symbol);
    json_add_count(object, "offset", name.offset);
    json_add_text(object, "module", name.module);
    json_add_address(object, "address", at.address);
    json_add_source(object, line.file, line.line);
}

uint64_t check_instructions_until_killed(const struct check *check)
{
    uint64_t start = g_array_index(check->deviations, struct deviation, 0).instr;
    return MAX(check->thread_end, start) - start;
}

struct json_document check_json(const struct check *check, bool was_killed)
{
    const struct trace_info *info = trace_info(check->trace);
    json_object *root = json_object_new_object(), *found = json_object_new_object();
    json_add_text(root, "level", novelty_names[check->settings.level]);
    json_add_count(root, "instructions", check->summary.instructions);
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
    json_add_flag(root, "killed", was_killed && check->thread_end);
    if (check->thread_end)
        json_add_count(root, "delay_instructions", check_instructions_until_killed(check));
    return (struct json_document){.head = root};
}
