/* pack.c: `furrow pack`. The new trace gets its name only once it is whole. */
#include "analysis/pack/pack.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/input.h"
#include "cli/message.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/units.h"
#include "cli/verbs.h"

static char *draft_path; /* While a regular file is being written. */

static void remove_draft_and_die(int number)
{
    unlink(draft_path);
    (void)raise(number);
}

static void guard_draft(bool guarded)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};
    struct sigaction action = {.sa_handler = guarded ? remove_draft_and_die : SIG_DFL,
                               .sa_flags = (int)SA_RESETHAND},
                     old;
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

static int open_trace(const char *path)
{
    struct stat status;
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGPIPE, SIG_IGN);
    if (strcmp(path, "-") == 0)
        return dup(STDOUT_FILENO);
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    draft_path = g_strconcat(path, ".XXXXXX", NULL);
    int fd = g_mkstemp_full(draft_path, O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd >= 0)
        guard_draft(true);
    else
        draft_path[0] = '\0';
    return fd;
}

static bool write_trace(const struct pack_plan *plan, const char *name, enum compression compression,
                        uint64_t old_bytes)
{
    g_autofree char *target = realpath(name, NULL); /* A symbolic link stays one. */
    const char *path =
        target && g_file_test(name, G_FILE_TEST_IS_REGULAR) && strcmp(name, "-") != 0 ? target : name;
    int fd = open_trace(path);
    struct pack_result result =
        fd < 0 ? (struct pack_result){.write_error = errno} : pack_write(plan, fd, compression);
    if (draft_path && !result.write_error && !result.problem && rename(draft_path, path) != 0)
        result.write_error = errno;
    if (draft_path)
        unlink(draft_path);
    guard_draft(false);
    g_clear_pointer(&draft_path, g_free);

    if (result.problem)
        message_error("cannot cut the trace there: %s", result.problem);
    else if (result.write_error && result.write_error != EPIPE)
        message_error("cannot write %s: %s; choose another file with -o", name,
                      g_strerror(result.write_error));
    else if (!result.write_error)
        message_note("wrote %s: %s instructions in %s, from a trace of %s", name,
                     units_count(result.instructions).text, units_size(result.size_bytes).text,
                     units_size(old_bytes).text);
    return !result.problem && (!result.write_error || result.write_error == EPIPE);
}

static bool pack(struct input *input, const char *output_path, enum compression compression)
{
    if (!output_spares(output_path, input->path))
        return false;
    struct pack_plan *plan = pack_plan_new(input->selection, input->criteria);
    bool ready = input_finish(input);
    if (ready && pack_plan_is_empty(plan)) {
        message_error("the selected part of the trace has no instructions");
        ready = false;
    }
    bool packed = ready && write_trace(plan, output_path, compression, trace_info(input->trace)->size_bytes);
    pack_plan_free(plan);
    return packed;
}

int verb_pack(int argc, char **argv)
{
    static const char *const compressions[] = {
        [COMPRESSION_FAST] = "fast", [COMPRESSION_SMALL] = "small", NULL};
    g_autofree char *output_path = NULL;
    g_autofree char *compression_name = NULL;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output_path, "Write the new trace to FILE", "FILE"},
        {"compress", 0, 0, G_OPTION_ARG_FILENAME, &compression_name, "small (the default) or fast", "HOW"},
        G_OPTION_ENTRY_NULL,
    };
    const struct verb_syntax syntax = {
        .usage = "[SELECTION] [OPTIONS] -o FILE (TRACE | -- COMMAND [ARG...] | --attach PID)",
        .about =
            "Writes the selected processes, threads, windows, stretch or function as a trace of their own,\n"
            "and compresses it anew. Each thread's instructions are numbered from 0 again.",
        .example = "furrow pack trace.furrow -o small.furrow\n"
                   "furrow pack --exe cc1 --from 2G --count 10M -o part.furrow trace.furrow",
        .groups = {{"Options", entries}},
        .takes_input = true,
        .error_status = EXIT_ERROR,
    };
    g_auto(GStrv) operands = options_parse(&syntax, argc, argv);
    int compression = COMPRESSION_SMALL;
    if (!options_choose("--compress", compression_name, compressions, &compression))
        return EXIT_ERROR;
    if (!output_path || (strcmp(output_path, "-") == 0 && isatty(STDOUT_FILENO))) {
        message_error("name the new trace with -o, as in 'furrow pack trace.furrow -o small.furrow'");
        return EXIT_ERROR;
    }
    const struct question question = {
        .verb = "pack", .needs_file = true, .takes_less = true, .only_instructions = true};
    struct input input;
    if (!input_open(&input, &question, operands))
        return EXIT_ERROR;
    return input_close(&input,
                       pack(&input, output_path, (enum compression)compression) ? EXIT_SUCCESS : EXIT_ERROR);
}
