#include "analysis/paths/paths_analysis.h"

#include "analysis/flow/strata.h"
#include "analysis/paths/names.h"
#include "listing/listing.h"

struct sequence {
    const struct pass_sink *sink; /* NULL for the other views. */
    GArray *held;                 /* For each thread, a struct path_pass that the next may repeat. */
};

static void hand_over(const struct sequence *sequence, const struct path_pass *pass)
{
    if (pass->path)
        sequence->sink->take(sequence->sink->context, pass);
}

static void hold_pass(void *context, const struct path_pass *pass)
{
    struct sequence *sequence = context;
    if (pass->thread >= sequence->held->len)
        g_array_set_size(sequence->held, pass->thread + 1);
    struct path_pass *held = &g_array_index(sequence->held, struct path_pass, pass->thread);
    if (held->path == pass->path && held->instr + held->repeats * held->path->instructions == pass->instr) {
        held->repeats += pass->repeats;
    } else {
        hand_over(sequence, held);
        *held = *pass;
    }
}

/* False if the sink stopped it. */
static bool read_paths(struct selection *selection, struct path_profile *profile,
                       const struct sequence *sequence)
{
    struct scan *scan = scan_new(selection, PATHS_SCAN_REQUEST);
    bool stopped = false;
    for (const struct batch *batch; !stopped && (batch = scan_next(scan));) {
        path_profile_add(profile, batch);
        stopped = sequence->sink && !sequence->sink->wants_more(sequence->sink->context);
    }
    path_profile_finish(profile);
    scan_free(scan);
    for (guint i = 0; sequence->sink && i < sequence->held->len; i++)
        hand_over(sequence, &g_array_index(sequence->held, struct path_pass, i));
    return !stopped;
}

/* Keeps the paths that the shown strata consist of. */
static void keep_members(GArray *paths, const GArray *strata)
{
    g_autofree bool *is_member = g_new0(bool, paths->len);
    for (guint i = 0; i < strata->len; i++) {
        const struct path *stratum = g_array_index(strata, struct ranked_path, i).path;
        for (uint32_t j = 0; j < stratum->length; j++)
            is_member[stratum->items[j]] = true;
    }
    struct ranked_path *entries = (struct ranked_path *)paths->data;
    guint kept = 0;
    for (guint i = 0; i < paths->len; i++) {
        if (is_member[entries[i].path->id])
            entries[kept++] = entries[i];
    }
    g_array_set_size(paths, kept);
}

void paths_answer_init(struct paths_answer *answer, struct trace *trace, struct path_profile *profile,
                       const struct paths_settings *settings)
{
    *answer = (struct paths_answer){.view = settings->view,
                                    .disassemble = settings->disassemble,
                                    .trace = trace,
                                    .profile = profile,
                                    .distinct = profile->paths.paths->len,
                                    .places = places_new(trace),
                                    .listing = listing_new(trace),
                                    .blocks = g_ptr_array_new_with_free_func(block_note_free)};
    answer->paths = settings->view == VIEW_ISOMETRIC
                        ? path_profile_rank_cycles(profile, settings->top, &answer->distinct)
                        : path_profile_rank(profile, profile->strata ? 0 : settings->top);
    if (profile->strata) {
        answer->strata = strata_rank(profile, settings->top);
        keep_members(answer->paths, answer->strata);
    }
}

void paths_answer_clear(struct paths_answer *answer)
{
    g_ptr_array_unref(answer->blocks);
    listing_free(answer->listing);
    places_free(answer->places);
    g_clear_pointer(&answer->strata, g_array_unref);
    g_array_unref(answer->paths);
}

static void *run(const struct analysis_input *input, const void *given, GError **error)
{
    const struct paths_settings *settings = given ? given : &(struct paths_settings){.top = PATHS_USUAL_TOP};
    bool in_sequence = settings->view == VIEW_SEQUENCE;
    g_autoptr(GArray) held = g_array_new(false, true, sizeof(struct path_pass));
    struct sequence sequence = {in_sequence ? &settings->sink : NULL, held};
    struct path_profile *profile = path_profile_new(trace_info(selection_trace(input->selection))->arch,
                                                    &(struct path_options){
                                                        .by_pc = in_sequence,
                                                        .strata = settings->view == VIEW_STRATA,
                                                        .on_pass = in_sequence ? hold_pass : NULL,
                                                        .context = &sequence,
                                                    });
    bool is_whole = read_paths(input->selection, profile, &sequence);
    if (profile->instructions == 0) {
        path_profile_free(profile);
        error_set(error, ERROR_NO_MATCH, "the selected part of the trace has no instructions");
        return NULL;
    }
    struct paths_answer *answer = g_new(struct paths_answer, 1);
    paths_answer_init(answer, selection_trace(input->selection), profile, settings);
    answer->was_stopped = !is_whole;
    return answer;
}

static void free_answer(void *pointer)
{
    struct paths_answer *answer = pointer;
    paths_answer_clear(answer);
    path_profile_free(answer->profile);
    g_free(answer);
}

const struct analysis paths_analysis = {
    .name = "paths",
    .detail = DETAIL_FLOW,
    .only_instructions = true,
    .run = run,
    .to_json = paths_json,
    .free = free_answer,
};
