/* paths.c: `furrow paths`. A sequence is printed as it comes, so no view keeps more than counts. */
#include <stdlib.h>

#include "analysis/flow/strata.h"
#include "cli/input/option_numbers.h"
#include "cli/input/options.h"
#include "cli/input/reading.h"
#include "cli/input/verb.h"
#include "cli/print/message.h"
#include "cli/verbs/paths/paths_print.h"

enum { DEFAULT_TOP = 10 };

struct request {
    struct paths_result result;
    uint64_t top;
    gboolean json;
    const char *output_path;
    bool cannot_write;
    GArray *held; /* For each thread, a struct path_pass that the next may repeat. */
};

static bool open_output(struct request *request)
{
    struct paths_result *result = &request->result;
    if (!result->output && !request->cannot_write)
        result->output = output_open(request->output_path);
    request->cannot_write = !result->output;
    return result->output;
}

static void print_pass(struct request *request, const struct path_pass *pass)
{
    if (pass->path && open_output(request))
        (request->json ? paths_json_pass : paths_text_pass)(&request->result, pass);
}

static void hold_pass(void *context, const struct path_pass *pass)
{
    struct request *request = context;
    if (pass->thread >= request->held->len)
        g_array_set_size(request->held, pass->thread + 1);
    struct path_pass *held = &g_array_index(request->held, struct path_pass, pass->thread);
    if (held->path == pass->path && held->instr + held->repeats * held->path->instructions == pass->instr) {
        held->repeats += pass->repeats;
    } else {
        print_pass(request, held);
        *held = *pass;
    }
}

/* False if the output stopped first. */
static bool read_paths(struct request *request, struct path_profile *profile)
{
    const struct paths_result *result = &request->result;
    struct scan *scan = scan_new(result->input->selection, PATHS_SCAN_REQUEST);
    bool stopped = false;
    for (const struct batch *batch; !stopped && (batch = scan_next(scan));) {
        path_profile_add(profile, batch);
        stopped = request->cannot_write || (result->output && result->output->error);
    }
    path_profile_finish(profile);
    scan_free(scan);
    for (guint i = 0; i < request->held->len; i++)
        print_pass(request, &g_array_index(request->held, struct path_pass, i));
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

static bool print_result(struct request *request)
{
    struct paths_result *result = &request->result;
    const struct path_profile *profile = result->profile;
    if (profile->instructions == 0)
        message_error("the selected part of the trace has no instructions");
    if (profile->instructions == 0 || !open_output(request))
        return false;
    result->distinct = profile->paths.paths->len;
    result->paths = result->view == VIEW_ISOMETRIC
                        ? path_profile_rank_cycles(profile, request->top, &result->distinct)
                        : path_profile_rank(profile, profile->strata ? 0 : request->top);
    result->strata = profile->strata ? strata_rank(profile, request->top) : NULL;
    if (result->strata)
        keep_members(result->paths, result->strata);
    result->places = places_new(result->input->trace);
    result->blocks = g_ptr_array_new_with_free_func(block_note_free);
    (request->json ? paths_json : paths_text)(result);
    g_ptr_array_unref(result->blocks);
    places_free(result->places);
    g_clear_pointer(&result->strata, g_array_unref);
    g_array_unref(result->paths);
    return true;
}

static int profile_input(struct request request, char **operands)
{
    bool in_sequence = request.result.view == VIEW_SEQUENCE;
    const struct question question = {"paths", DETAIL_FLOW, .only_instructions = true,
                                      .prints_as_it_reads = in_sequence};
    struct input input;
    if (!input_open(&input, &question, operands))
        return EXIT_ERROR;
    struct path_profile *profile = path_profile_new(&(struct path_options){
        .by_pc = in_sequence,
        .strata = request.result.view == VIEW_STRATA,
        .on_pass = in_sequence ? hold_pass : NULL,
        .context = &request,
    });
    request.result.input = &input;
    request.result.profile = profile;
    request.held = g_array_new(false, true, sizeof(struct path_pass));
    bool sound = !read_paths(&request, profile) || (input_finish(&input) && print_result(&request));
    bool written = request.result.output && output_close(request.result.output);
    g_array_unref(request.held);
    path_profile_free(profile);
    return input_close(&input, sound && written ? EXIT_SUCCESS : EXIT_ERROR);
}

static int paths_main(int argc, char **argv)
{
    struct request request = {0};
    g_autofree char *top = NULL;
    g_autofree char *output_path = NULL;
    gboolean sequence = false, isometric = false, strata = false, disassemble = false;
    const GOptionEntry entries[] = {
        {"top", 0, 0, G_OPTION_ARG_FILENAME, &top, "Show the N hottest; 0 for all (default 10)", "N"},
        {"disassemble", 'd', 0, G_OPTION_ARG_NONE, &disassemble, "Show each path's instructions", NULL},
        {"sequence", 0, 0, G_OPTION_ARG_NONE, &sequence, "List the paths in order, and then all of them",
         NULL},
        {"isometric", 0, 0, G_OPTION_ARG_NONE, &isometric, "Count rotations of one cycle together", NULL},
        {"strata", 0, 0, G_OPTION_ARG_NONE, &strata, "Cut the sequence of paths too, for outer loops", NULL},
        READING_JSON_OPTION(&request.json),
        READING_OUTPUT_OPTION(&output_path),
        G_OPTION_ENTRY_NULL,
    };
    const struct verb_syntax syntax = {
        .about =
            "Ranks paths by the instructions that they executed. A path is a run of one thread's blocks,\n"
            "across functions and libraries, that ends just before a block would repeat.",
        .example = "furrow paths --top 3 --disassemble -- ./app input\n"
                   "furrow paths --sequence --from 1M --count 10k trace.furrow",
        .groups = {{"Options", entries}},
        .takes_input = true,
    };
    g_auto(GStrv) operands = options_parse(&syntax, argc, argv);
    if (sequence + isometric + strata > 1) {
        message_error("--sequence, --isometric and --strata are different views; give one of them");
        return EXIT_ERROR;
    }
    request.result.view = sequence    ? VIEW_SEQUENCE
                          : isometric ? VIEW_ISOMETRIC
                          : strata    ? VIEW_STRATA
                                      : VIEW_PROFILE;
    request.result.disassemble = disassemble;
    request.output_path = output_path;
    request.top = sequence ? 0 : DEFAULT_TOP;
    return option_parse_count("--top", top, &request.top) ? profile_input(request, operands) : EXIT_ERROR;
}

const struct verb paths_verb = {"paths", paths_main,
                                "Rank the paths that a program took, or list them in order"};
