/* results.c: keeps the destinations of one run of a verb, until the process ends. */
#include "cli/print/results.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "cli/print/message.h"
#include "output/drafts.h"
#include "output/given_files.h"
#include "output/path.h"
#include "output/privacy.h"

struct result {
    struct destination destination;
    bool was_opened;
};

static GHashTable *by_name, *by_path;
static const char *program;
static enum draft_origin origin;

static void let_write_fail(G_GNUC_UNUSED int number)
{
}

/* A write then fails, rather than kill us. A command inherits what it would have: exec removes a handler. */
static void catch_signal(int number)
{
    if (signal(number, let_write_fail) == SIG_IGN)
        (void)signal(number, SIG_IGN);
}

void results_set_inputs(char **operands, char **command, bool records)
{
    catch_signal(SIGXFSZ);
    program = command[0];
    origin = records ? DRAFTS_OF_RUN : DRAFTS_OF_TRACE;
    by_name = g_hash_table_new(g_str_hash, g_str_equal);
    by_path = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **operand = operands; *operand; operand++) {
        given_files_add(*operand, "the trace being read");
        if (!records)
            privacy_add_source(*operand);
    }
    if (*command)
        given_files_add_command(command);
    given_files_add_descriptors();
}

char *results_program(void)
{
    g_autofree char *path = program ? g_find_program_in_path(program) : NULL;
    return path ? path_resolve(path, NULL) : NULL;
}

static bool is_standard_output(const char *name)
{
    return !name || g_str_equal(name, "-");
}

static bool report_name_twice(const char *name)
{
    message_error("two outputs would both be written to %s; give each a name of its own", name);
    return false;
}

static bool add_result(const char *name, enum file_kind kind, bool looks_inside)
{
    struct result *result = g_hash_table_lookup(by_name, name);
    if (result)
        return !result->destination.path || report_name_twice(name);
    result = g_new0(struct result, 1);
    struct destination *destination = &result->destination;
    g_autoptr(GError) error = NULL;
    bool is_writable = destination_init(destination, name, kind, &error);
    g_hash_table_insert(by_name, destination->name, result);
    if (!is_writable)
        return message_fail(error);
    if (destination->path && !g_hash_table_add(by_path, destination->path))
        return report_name_twice(name);
    return !looks_inside || destination_may_replace(destination, &error) || message_fail(error);
}

bool results_declare(const char *name, enum file_kind kind)
{
    return is_standard_output(name) || add_result(name, kind, true);
}

int results_open(const char *name)
{
    catch_signal(SIGPIPE);
    if (is_standard_output(name)) {
        int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        if (fd < 0)
            message_error("cannot write standard output: %s", g_strerror(errno));
        return fd;
    }
    struct result *result = g_hash_table_lookup(by_name, name);
    g_assert(result);
    const struct destination *destination = &result->destination;
    if (destination->path && result->was_opened) {
        report_name_twice(name);
        return -1;
    }
    result->was_opened = true;
    g_autoptr(GError) error = NULL;
    int fd =
        destination->path ? drafts_add(destination, &error) : destination_open_stream(destination, &error);
    if (fd < 0)
        message_fail(error);
    return fd;
}

/* Once a command has run, its result is written even if the name holds a file that must stay; it then gets
 * another name at the end. */
int results_open_as(const char *name, enum file_kind kind)
{
    bool is_known = is_standard_output(name) || g_hash_table_contains(by_name, name);
    return is_known || add_result(name, kind, origin == DRAFTS_OF_TRACE) ? results_open(name) : -1;
}

void results_keep_earlier(void)
{
    origin = DRAFTS_OF_INTERRUPTED_RUN;
}

bool results_commit(void)
{
    g_autoptr(GError) error = NULL;
    return drafts_commit(origin, &error) || message_fail(error);
}

void results_discard(void)
{
    drafts_discard();
}
