/* record.c: `furrow record`. */
#include "record/record.h"
#include "cli/message.h"
#include "cli/options.h"
#include "cli/record_report.h"
#include "cli/verbs.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { MAX_SECONDS = 1000000000, SIGNAL_EXIT_BASE = 128 };

static struct {
    char *output, *detail, *compress, *addresses, *attach, *duration;
} given;

static const GOptionEntry entries[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &given.output,
     "The trace (default trace.furrow); %p is the pid, %e the program's name", "FILE"},
    {"detail", 0, 0, G_OPTION_ARG_FILENAME, &given.detail,
     "Instructions and addresses (default), or instructions only", "full|flow"},
    {"compress", 0, 0, G_OPTION_ARG_FILENAME, &given.compress,
     "Favour recording speed (default) or file size", "fast|small"},
    {"attach", 0, 0, G_OPTION_ARG_FILENAME, &given.attach, "Record a running process, until Ctrl-C", "PID"},
    {"duration", 0, 0, G_OPTION_ARG_FILENAME, &given.duration,
     "Stop recording after this long; the program goes on natively", "SECONDS"},
    {"addresses", 0, 0, G_OPTION_ARG_FILENAME, &given.addresses,
     "To check furrow: log each address, or log it too so that verify compares", "derived|plain|both"},
    G_OPTION_ENTRY_NULL,
};

static const struct verb_syntax syntax = {
    .usage = "[OPTIONS] (-- COMMAND [ARG...] | --attach PID)",
    .about = "Records every instruction and memory access of a program, with all its threads and\n"
             "children. An existing trace moves to FILE.old. The exit status is the program's own;\n"
             "125 if furrow failed, and 126 or 127 if the command could not be run.",
    .example = "furrow record -o sort.furrow -- sort words.txt\n"
               "furrow record --attach 4711 --duration 2",
    .groups = {{"Options", entries}},
    .takes_command = true,
    .error_status = RECORD_FAILED,
};

static bool read_target(char **operands, struct record_options *options)
{
    if (!operands[0] == !given.attach) {
        message_error(given.attach ? "give either a command or --attach, not both"
                                   : "no command to record; try furrow record -- COMMAND [ARG...]");
        return false;
    }
    guint64 pid = 0;
    if (given.attach && !g_ascii_string_to_unsigned(given.attach, 10, 1, INT_MAX, &pid, NULL)) {
        message_error("--attach takes the id of a process, not '%s'", given.attach);
        return false;
    }
    options->command = given.attach ? NULL : operands;
    options->attach_pid = (pid_t)pid;
    return true;
}

static bool read_duration(struct record_options *options)
{
    char *end = NULL;
    double seconds = given.duration ? g_ascii_strtod(given.duration, &end) : 0;
    if (given.duration && (*end || !(seconds > 0 && seconds < MAX_SECONDS))) {
        message_error("--duration takes a number of seconds above 0, such as 2 or 0.5, not '%s'",
                      given.duration);
        return false;
    }
    options->duration_ns = given.duration ? (uint64_t)(seconds * 1e9) + 1 : 0;
    return true;
}

static bool read_options(char **operands, struct record_options *options)
{
    static const char *const details[] = {"full", "flow", NULL}, *const compressions[] = {"fast", "small",
                                                                                          NULL};
    static const char *const address_modes[] = {"derived", "plain", "both", NULL};
    int detail = DETAIL_FULL, compression = COMPRESSION_FAST, address_mode = ADDRESSES_DERIVED;
    if (!options_choose("--detail", given.detail, details, &detail) ||
        !options_choose("--compress", given.compress, compressions, &compression) ||
        !options_choose("--addresses", given.addresses, address_modes, &address_mode))
        return false;
    *options = (struct record_options){.output = given.output ? given.output : "trace.furrow",
                                       .producer = "furrow " FURROW_VERSION,
                                       .detail = detail,
                                       .compression = compression,
                                       .address_mode = address_mode,
                                       .listener = record_report_listener()};
    return read_target(operands, options) && read_duration(options);
}

/* The program has left its own core dump, if any. */
static int end_like_program(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, WTERMSIG(status));
    prctl(PR_SET_DUMPABLE, 0);
    (void)signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    kill(getpid(), WTERMSIG(status));
    return SIGNAL_EXIT_BASE + WTERMSIG(status);
}

int verb_record(int argc, char **argv)
{
    g_auto(GStrv) operands = options_parse(&syntax, argc, argv);
    struct record_options options;
    return read_options(operands, &options) ? end_like_program(record_run(&options)) : RECORD_FAILED;
}
