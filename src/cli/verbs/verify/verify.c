/* verify.c: `furrow verify`. Damage is a finding; only a file that is no trace of ours is an error. */
#include "trace/replay/verify.h"

#include <stdlib.h>

#include "cli/input/input.h"
#include "cli/input/options.h"
#include "cli/input/reading.h"
#include "cli/input/verb.h"
#include "cli/print/json.h"
#include "text/units.h"

static void print_json(struct output *output, const struct input *input, const struct verification *result)
{
    json_object *root = json_object_new_object();
    json_add_flag(root, "ok", result->problems->len == 0);
    json_object *problems = json_add_array(root, "problems");
    for (guint i = 0; i < result->problems->len; i++)
        json_object_array_add(problems, json_text(result->problems->pdata[i]));
    json_add_count(root, "chunks", result->chunks);
    json_add_counts(root, &result->counts);
    json_add_count(root, "checked_addresses", result->checked_addresses);
    json_add_count(root, "wrong_addresses", result->wrong_addresses);
    input_add_json(input, root);
    json_add_flag(root, "complete", result->complete && result->problems->len == 0);
    json_print(output, root);
}

static void print_text(struct output *output, const char *path, const struct verification *result)
{
    guint count = result->problems->len;
    if (count == 0)
        output_line(output, "%s: ok%s", path, result->complete ? "" : ", but incomplete");
    else
        output_line(output, "%s: %u problem%s", path, count, units_plural(count));
    for (guint i = 0; i < count; i++)
        output_line(output, "  %s", (const char *)result->problems->pdata[i]);
    output_line(output, "Decoded %s instructions, %s reads and %s writes in %s chunk%s.",
                units_exact(result->counts.instructions).text, units_exact(result->counts.reads).text,
                units_exact(result->counts.writes).text, units_exact(result->chunks).text,
                units_plural(result->chunks));
    if (result->checked_addresses > 0)
        output_line(output, "Held %s derived addresses against the processor's: %s differ.",
                    units_exact(result->checked_addresses).text, units_exact(result->wrong_addresses).text);
}

/* A trace that is too damaged to open is a finding too. */
static bool is_beyond_opening(const char *path, struct verification *result)
{
    g_autoptr(GError) error = NULL;
    trace_close(trace_open(path, &error));
    if (!g_error_matches(error, ERROR_DOMAIN, ERROR_DAMAGED))
        return false;
    *result = (struct verification){.problems = g_ptr_array_new_with_free_func(g_free)};
    g_ptr_array_add(result->problems, g_strdup(error->message));
    return true;
}

static int report(struct verification *result, const struct input *input, const result_options *wanted)
{
    int status = result->problems->len ? EXIT_FINDINGS : EXIT_SUCCESS;
    struct output *output = output_open(wanted->path);
    if (output && wanted->json)
        print_json(output, input, result);
    else if (output)
        print_text(output, input->path ? input->path : "the recording", result);
    verification_clear(result);
    return output && output_close(output) ? status : EXIT_ERROR;
}

static int verify_main(int argc, char **argv)
{
    g_auto(result_options) wanted = {0};
    const GOptionEntry entries[] = {READING_RESULT_OPTIONS(&wanted), G_OPTION_ENTRY_NULL};
    const struct verb_syntax syntax = {
        .usage = "[OPTIONS] (TRACE | -- COMMAND [ARG...] | --attach PID)",
        .about = "Checks every byte of a trace and decodes all of it, on every core. The exit status\n"
                 "is 0 if the trace is sound, 1 if it is damaged or cut, and 2 for an error. A selection\n"
                 "must match, but does not limit what is checked.",
        .example = "furrow verify trace.furrow",
        .groups = {{"Options", entries}},
        .takes_input = true,
    };
    g_auto(GStrv) operands = options_parse(&syntax, argc, argv);
    struct verification result;
    struct input input = {.path = operands[0], .command_status = -1};
    if (g_strv_length(operands) == 1 && !input_is_command() && is_beyond_opening(input.path, &result))
        return report(&result, &input, &wanted);
    const struct question question = {.verb = argv[0], .needs_file = true, .takes_less = true};
    if (!input_open(&input, &question, operands))
        return EXIT_ERROR;
    if (!input_finish(&input))
        return input_close(&input, EXIT_ERROR);
    trace_verify(input.trace, 0, &result);
    return input_close(&input, report(&result, &input, &wanted));
}

const struct verb verify_verb = {"verify", verify_main, "Check every byte of a trace, and decode all of it"};
