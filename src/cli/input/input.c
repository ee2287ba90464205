#include "cli/input/input.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/input/job.h"
#include "cli/input/reading.h"
#include "cli/input/select_options.h"
#include "cli/print/exit_status.h"
#include "cli/print/message.h"
#include "cli/print/results.h"
#include "output/path.h"
#include "trace/read/live.h"

enum { SIGNAL_EXIT_BASE = 128 };

/* What the command line says. It holds for every input of the verb. */
static struct {
    char **command;
    gboolean pass_status;
    struct criteria criteria;
    bool criteria_are_read;
} given;

static json_object *earlier_losses; /* Of the inputs that have been closed; or NULL. */

static const GOptionEntry status_options[] = {
    {"pass-status", 0, 0, G_OPTION_ARG_NONE, &given.pass_status, "If the command fails, exit with its status",
     NULL},
    {0},
};

void input_add_options(GArray *groups)
{
    g_array_append_vals(groups, &(struct option_group){"Selection", select_options}, 1);
    for (const struct option_group *group = job_option_groups; group->entries; group++)
        g_array_append_vals(groups, group, 1);
    g_array_append_vals(groups, &(struct option_group){"Exit status", status_options}, 1);
}

void input_set_command(char **command)
{
    given.command = command;
    criteria_clear(&given.criteria);
    given.criteria_are_read = false;
    json_object_put(g_steal_pointer(&earlier_losses));
}

/* A record option that was given, or NULL. With `name`, only that one counts. */
static const GOptionEntry *given_record_option(const char *name)
{
    for (const struct option_group *group = job_option_groups; group->entries; group++) {
        for (const GOptionEntry *entry = group->entries; entry->long_name; entry++) {
            bool is_given = entry->arg == G_OPTION_ARG_NONE ? *(gboolean *)entry->arg_data
                                                            : *(void **)entry->arg_data != NULL;
            if (is_given && (!name || strcmp(name, entry->long_name) == 0))
                return entry;
        }
    }
    return NULL;
}

bool input_has_record_option(const char *name)
{
    return given_record_option(name);
}

bool input_is_command(void)
{
    return *given.command || given_record_option("attach");
}

static bool open_file(struct input *input, const struct input_needs *needs, char **operands)
{
    input->path = operands[0];
    input->trace = reading_open(needs->verb, operands);
    return input->trace;
}

static bool open_file_alone(struct input *input, const struct input_needs *needs, char **operands)
{
    const GOptionEntry *option = given_record_option(NULL);
    if (option) {
        message_error("--%s says how to record, so it needs a command after '--', or --attach",
                      option->long_name);
        return false;
    }
    return open_file(input, needs, operands);
}

static int create_temporary(void)
{
    g_autoptr(GError) error = NULL;
    int fd = path_open_temporary(&error);
    if (fd < 0)
        message_fail(error);
    return fd;
}

/* Returns whether the recording was sound. */
static bool end_job(struct input *input, bool with_command)
{
    if (input->trace && trace_settled_ns(input->trace) != UINT64_MAX) {
        job_release(input->job);
        shutdown(input->socket_fd, SHUT_RDWR);
    }
    struct job_outcome outcome;
    bool recorded = job_finish(g_steal_pointer(&input->job), with_command, &outcome);
    int status = outcome.wait_status;
    if (status == NO_STATUS)
        return recorded;
    input->command_status = WIFSIGNALED(status) ? SIGNAL_EXIT_BASE + WTERMSIG(status) : WEXITSTATUS(status);
    input->was_killed = outcome.was_ended;
    if (outcome.was_interrupted && input->command_status != 0)
        results_keep_earlier();
    if (WIFSIGNALED(status) && !outcome.was_ended)
        message_warning("%s was ended by a signal: %s", given.command[0], g_strsignal(WTERMSIG(status)));
    else if (WIFEXITED(status) && input->command_status != 0)
        message_warning("%s failed with status %d", given.command[0], input->command_status);
    return recorded;
}

/* If the recording failed, the recorder may have given the cause only as a warning, so this adds an error. */
static bool await_command(struct input *input)
{
    bool launched = job_launch(input->job);
    bool recorded = end_job(input, true) && launched;
    if (launched && !recorded)
        message_error("the recording did not go as asked, so there is no result");
    return recorded;
}

static bool record_then_open(struct input *input, const struct input_needs *needs)
{
    int fd = create_temporary();
    if (fd < 0)
        return false;
    input->job = job_prepare(needs, &given.criteria, given.command, fd, false, NULL);
    if (input->job && await_command(input)) {
        g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
        g_autoptr(GError) error = NULL;
        input->trace = trace_open(path, &error);
        if (!input->trace)
            message_fail(error);
    }
    close(fd);
    return input->trace;
}

/* The command is launched only when the verb first waits for it, so that nothing has run if the verb refuses
 * its options before that. */
static void before_waiting(void *input)
{
    job_launch(((struct input *)input)->job);
    output_flush_latest();
}

static bool open_live(struct input *input, const struct input_needs *needs)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        message_error("cannot make a socket for the trace: %s", g_strerror(errno));
        return false;
    }
    input->shared_values = shared_values_new();
    input->job = job_prepare(needs, &given.criteria, given.command, ends[1], true, input->shared_values);
    close(ends[1]);
    if (!input->job) {
        close(ends[0]);
        return false;
    }
    if (!*given.command) /* What was attached to runs already, and the verb may never have to wait. */
        job_launch(input->job);
    g_autoptr(GError) error = NULL;
    input->socket_fd = ends[0];
    input->trace = trace_follow(ends[0], input->shared_values, "the recording", &error);
    if (input->trace)
        trace_before_waiting(input->trace, before_waiting, input);
    else
        message_fail(error);
    return input->trace;
}

/* Whether the command asks a runtime to name its code, which it may do long after the code has run. */
static bool names_code_late(void)
{
    static const char *const options[] = {"DumpPerfMapAtExit", "Compiler.perfmap", "-agentpath", "-agentlib",
                                          "--perf-prof",       "--perf_prof",      "perf_jit"};
    static const char *const variables[] = {"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS",
                                            "NODE_OPTIONS"};
    g_autoptr(GString) text = g_string_new(NULL);
    for (char **word = given.command; *word; word++)
        g_string_append_printf(text, "%s\n", *word);
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        g_string_append(text, g_getenv(variables[i]) ? g_getenv(variables[i]) : "");
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        if (strstr(text->str, options[i]))
            return true;
    return false;
}

static bool open_command(struct input *input, const struct input_needs *needs, char **operands)
{
    if (operands[0]) {
        message_error("give %s either the trace '%s' or %s, not both", needs->verb, operands[0],
                      *given.command ? "a command" : "--attach");
        return false;
    }
    /* The data of one instruction may fill many chunks, which a live trace does not keep. */
    const GOptionEntry *detail = given_record_option("detail");
    bool has_data = needs->needs_data || (detail && strcmp(*(char **)detail->arg_data, "data") == 0);
    bool needs_file = needs->needs_file || has_data || criteria_need_file(&given.criteria) ||
                      given_record_option("keep-last") || given_record_option("regions") || names_code_late();
    return needs_file ? record_then_open(input, needs) : open_live(input, needs);
}

static bool has_detail(const struct input *input, const struct input_needs *needs)
{
    static const char *const lacks[] = {
        [DETAIL_FULL] = "--detail full, which keeps no values of loads and stores",
        [DETAIL_FLOW] = "--detail flow, which keeps no data addresses",
        [DETAIL_EVENTS] = "--detail events, which keeps no instructions or addresses",
    };
    const struct recording *recording = &trace_info(input->trace)->recording;
    enum detail detail = recording->detail;
    if (needs->needs_data ? recording->has_data : detail <= needs->detail || needs->takes_less)
        return true;
    g_autoptr(GError) error = NULL;
    error_set(&error, ERROR_NO_DETAIL, "%s was recorded with %s; for %s, record again with --detail %s",
              input->path, lacks[detail], needs->verb,
              needs->needs_data              ? "data"
              : needs->detail == DETAIL_FULL ? "full"
                                             : "flow");
    return message_fail(error);
}

static bool select_part(struct input *input)
{
    g_autoptr(GError) error = NULL;
    input->selection = selection_new(input->trace, &given.criteria, &error);
    if (!input->selection)
        message_fail(error);
    return input->selection;
}

/* These add up what they read, and their sums would be taken for the whole run's. */
static void warn_of_weights(const struct input *input, const struct input_needs *needs)
{
    static const char *const adders[] = {"diff",   "paths", "phases",  "profile",
                                         "report", "reuse", "sharing", NULL};
    bool adds = g_strv_contains(adders, needs->verb) ||
                (g_str_equal(needs->verb, "export") && needs->only_instructions);
    if (adds && trace_info(input->trace)->sampling && !input->criteria->windows)
        message_warning(
            "the trace holds weighted regions, but %s counts each recorded instruction once, so this "
            "is no estimate for the whole run; --window N selects one region",
            needs->verb);
}

static bool criteria_suit(const struct criteria *criteria, const struct input_needs *needs)
{
    const char *option = criteria->watches    ? "--watch"
                         : criteria->no_stack ? "--no-stack"
                         : criteria->shared   ? (criteria->concurrent ? "--concurrent" : "--shared")
                         : (criteria->kinds & ~KIND_BIT(ACCESS_FETCH)) ? "--kind"
                                                                       : NULL;
    if (!option || !needs->only_instructions)
        return true;
    message_error("%s selects data accesses, which %s does not look at; try --function", option, needs->verb);
    return false;
}

static bool open_by(bool (*opener)(struct input *, const struct input_needs *, char **), struct input *input,
                    const struct input_needs *needs, char **operands)
{
    *input = (struct input){.criteria = &given.criteria, .command_status = NO_STATUS};
    if (!given.criteria_are_read && !select_options_read(&given.criteria))
        return false;
    given.criteria_are_read = true;
    if (!criteria_suit(&given.criteria, needs))
        return false;
    if (opener(input, needs, operands) && has_detail(input, needs) && select_part(input)) {
        warn_of_weights(input, needs);
        return true;
    }
    input_close(input, EXIT_ERROR);
    return false;
}

bool input_open(struct input *input, const struct input_needs *needs, char **operands)
{
    return open_by(input_is_command() ? open_command : open_file_alone, input, needs, operands);
}

bool input_open_beside_command(struct input *input, const struct input_needs *needs, char *path)
{
    return open_by(open_file, input, needs, (char *[]){path, NULL});
}

/* Fails for a recording without instructions. The recorder has warned of the cause. */
static bool has_records(const struct input *input)
{
    const struct trace_info *info = trace_info(input->trace);
    if (input->path || info->counts.instructions || info->recording.detail == DETAIL_EVENTS)
        return true;
    message_error("no instruction was recorded, so there is no result");
    return false;
}

bool input_finish(struct input *input)
{
    if (output_reader_has_gone())
        return true;
    if ((input->job && !await_command(input)) || !has_records(input))
        return false;
    g_autoptr(GError) error = NULL;
    if (trace_is_live(input->trace) && trace_info(input->trace)->has_renamings)
        message_warning("some generated code was named only after it had run, too late for this result; "
                        "use 'furrow record' first, and then read the trace");
    for (const char *const *caveat = selection_caveats(input->selection); *caveat; caveat++)
        message_warning("%s", *caveat);
    if (selection_finish(input->selection, &error))
        return true;
    return message_fail(error);
}

struct json_provenance input_provenance(const struct input *input)
{
    return (struct json_provenance){input->trace, earlier_losses, input->command_status};
}

void input_print_json(const struct input *input, struct json_document document, struct output *output)
{
    const struct json_provenance provenance = input_provenance(input);
    json_document_write(document, &provenance, output_write, output);
}

void input_kill(struct input *input)
{
    if (input->job)
        job_kill(input->job);
}

int input_close(struct input *input, int status)
{
    if (input->job)
        end_job(input, false);
    selection_free(g_steal_pointer(&input->selection));
    if (input->trace) {
        earlier_losses = earlier_losses ? earlier_losses : json_object_new_array();
        json_append_losses(earlier_losses, input->trace);
        reading_close(g_steal_pointer(&input->trace));
    }
    shared_values_free(g_steal_pointer(&input->shared_values));
    return given.pass_status && input->command_status > 0 && !input->was_killed ? input->command_status
                                                                                : status;
}
