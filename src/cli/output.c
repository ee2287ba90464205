/* output.c: a buffer over write(2). Between calls there are always OUTPUT_ROOM_BYTES free. */
#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/message.h"
#include "cli/text.h"

static bool reader_has_gone;
static struct output *latest;

/* Lets a write fail rather than kill us. Unlike SIG_IGN, a handler is not passed on by exec. */
static void let_write_fail(G_GNUC_UNUSED int number)
{
}

static bool is_same_file(const char *path, const char *other_path)
{
    struct stat file;
    struct stat other;
    return stat(path, &file) == 0 && stat(other_path, &other) == 0 && file.st_dev == other.st_dev &&
           file.st_ino == other.st_ino;
}

static void refuse(const char *path)
{
    message_error("cannot write %s: %s; give -o a file in a folder that you can write to", path,
                  strerror(errno));
}

bool output_check(const char *path)
{
    if (!path || strcmp(path, "-") == 0 || access(path, W_OK) == 0)
        return true;
    bool is_new = errno == ENOENT;
    g_autofree char *folder = g_path_get_dirname(path);
    /* An export may fill in a name's folder. */
    if (is_new && (strchr(folder, '%') || access(folder, W_OK | X_OK) == 0))
        return true;
    refuse(path);
    return false;
}

bool output_spares(const char *path, const char *input_path)
{
    if (!path || strcmp(path, "-") == 0 || !input_path || !is_same_file(path, input_path))
        return true;
    message_error("%s is the trace being read; give -o another name", path);
    return false;
}

struct output *output_open(const char *path, const char *input_path)
{
    bool is_file = path && strcmp(path, "-") != 0;
    if (!output_spares(path, input_path))
        return NULL;
    int fd = is_file ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666) : STDOUT_FILENO;
    if (fd < 0) {
        refuse(path);
        return NULL;
    }
    signal(SIGPIPE, let_write_fail);
    signal(SIGXFSZ, let_write_fail);
    struct output *output = g_new0(struct output, 1);
    output->at = output->buffer;
    output->fd = fd;
    output->name = is_file ? path : "standard output";
    latest = output;
    return output;
}

struct output *output_open_memory(GString *memory)
{
    struct output *output = g_new0(struct output, 1);
    output->at = output->buffer;
    output->memory = memory;
    return output;
}

void output_flush(struct output *output)
{
    if (output->memory) {
        g_string_append_len(output->memory, output->buffer, output->at - output->buffer);
        output->at = output->buffer;
    }
    for (const char *next = output->buffer; next < output->at && !output->error;) {
        ssize_t written = write(output->fd, next, (size_t)(output->at - next));
        if (written >= 0)
            next += written;
        else if (errno == EAGAIN) /* Another user of the pipe or terminal made it non-blocking. */
            poll(&(struct pollfd){.fd = output->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            output->error = errno;
    }
    reader_has_gone |= output->error == EPIPE;
    output->at = output->buffer;
}

void output_flush_latest(void)
{
    if (latest)
        output_flush(latest);
}

bool output_reader_has_gone(void)
{
    return reader_has_gone;
}

bool output_close(struct output *output)
{
    output_flush(output);
    if (!output->memory && output->fd != STDOUT_FILENO && close(output->fd) != 0 && !output->error)
        output->error = errno;
    bool failed = output->error && output->error != EPIPE;
    if (failed)
        message_error("cannot write %s: %s", output->name, strerror(output->error));
    if (latest == output)
        latest = NULL;
    g_free(output);
    return !failed;
}

void output_bytes(struct output *output, const char *bytes, size_t size_bytes)
{
    while (size_bytes > 0) {
        size_t part = MIN(size_bytes, (size_t)(output->buffer + sizeof output->buffer - output->at));
        output_advance(output, mempcpy(output->at, bytes, part));
        bytes += part;
        size_bytes -= part;
    }
}

void output_printf(struct output *output, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    output_bytes(output, text, strlen(text));
}

void output_line(struct output *output, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *safe = text_safe(text);
    output_printf(output, "%s\n", safe);
}
