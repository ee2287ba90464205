/* output_file.c: the file is opened for appending, so that its size shows whether another has written to it.
 */
#include "record/launch/output_file.h"

#include "output/path.h"
#include "trace/file/frame.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static char *expand(const char *pattern, pid_t pid, const char *exe)
{
    g_autofree char *name = g_path_get_basename(exe);
    GString *path = g_string_new(NULL);
    for (const char *at = pattern; *at; at++) {
        if (at[0] != '%' || (at[1] != 'p' && at[1] != 'e' && at[1] != '%'))
            g_string_append_c(path, *at);
        else if (*++at == 'p')
            g_string_append_printf(path, "%d", pid);
        else
            g_string_append(path, *at == 'e' ? name : "%");
    }
    return g_string_free(path, false);
}

static void displace(struct trace_output *file, const char *path)
{
    file->displaced_fd = open(path, O_RDONLY | O_CLOEXEC);
    unlink(path);
}

static bool move_to_old(struct trace_output *file, GError **error)
{
    g_autofree char *path = g_strconcat(file->destination.path, ".old", NULL);
    if (!destination_may_replace(&(struct destination){path, path, -1, FILE_TRACE}, error)) {
        g_prefix_error(error, "cannot move the earlier %s out of the way: ", file->destination.name);
        return false;
    }
    file->old_path = g_steal_pointer(&path);
    displace(file, file->old_path);
    return rename(file->destination.path, file->old_path) == 0 || destination_fail(&file->destination, error);
}

static bool create_regular(struct trace_output *file, GError **error)
{
    const char *path = file->destination.path;
    if (!destination_may_replace(&file->destination, error))
        return false;
    struct stat earlier;
    if (stat(path, &earlier) == 0) {
        if (earlier.st_size == 0)
            displace(file, path);
        else if (!move_to_old(file, error))
            return false;
    }
    file->fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return file->fd >= 0 || destination_fail(&file->destination, error);
}

/* A shell may have made a file for `-o /dev/fd/3`. */
static bool open_stream(struct trace_output *file, GError **error)
{
    file->fd = destination_open_stream(&file->destination, error);
    if (file->fd < 0)
        return false;
    struct stat status;
    if (fstat(file->fd, &status) != 0)
        return destination_fail(&file->destination, error);
    if (S_ISREG(status.st_mode))
        fchmod(file->fd, S_IRUSR | S_IWUSR);
    return true;
}

bool output_file_create(struct trace_output *file, const char *pattern, pid_t pid, const char *exe,
                        GError **error)
{
    *file = (struct trace_output){.fd = -1, .displaced_fd = -1};
    g_autofree char *name = expand(pattern, pid, exe);
    if (destination_init(&file->destination, name, FILE_TRACE, error) &&
        (file->destination.path ? create_regular(file, error) : open_stream(file, error)))
        return true;
    output_file_settle(file, false);
    destination_clear(&file->destination);
    return false;
}

static void undo_creation(const struct trace_output *file)
{
    const char *path = file->destination.path;
    if (path_names_file(path, file->fd))
        unlink(path);
    if (file->old_path && access(path, F_OK) != 0)
        (void)rename(file->old_path, path);
    if (file->displaced_fd >= 0)
        path_give(file->displaced_fd, file->old_path ? file->old_path : path);
}

void output_file_settle(struct trace_output *file, bool started)
{
    if (!started && file->destination.path)
        undo_creation(file);
    if (file->displaced_fd >= 0)
        close(file->displaced_fd);
    g_clear_pointer(&file->old_path, g_free);
}

static bool is_intact(int fd, uint64_t size_bytes)
{
    struct stat status;
    char magic[FILE_MAGIC_BYTES];
    return fstat(fd, &status) == 0 && (uint64_t)status.st_size == size_bytes &&
           pread(fd, magic, sizeof magic, 0) == sizeof magic && memcmp(magic, FILE_MAGIC, sizeof magic) == 0;
}

/* For a trace that cannot have its name again, because of the errno `cause`. */
static void save_elsewhere(const struct destination *destination, int fd, int cause, GError **error)
{
    g_autofree char *last_resort = g_build_filename(g_get_tmp_dir(), "trace.furrow", NULL);
    g_autofree char *path = path_of_file(fd);
    if (!path)
        path = path_give_numbered(fd, destination->path);
    if (!path)
        path = path_give_numbered(fd, last_resort);
    error_set(error, ERROR_FILE,
              "%s was removed or moved while it was being recorded, and %s; the trace is %s%s",
              destination->name, cause == EEXIST ? "another file has its name" : "cannot be put back there",
              path ? "in " : "lost", path ? path : "");
}

const char *output_file_deliver(const struct destination *destination, int fd, uint64_t size_bytes,
                                const struct record_listener *listener, GError **error)
{
    const char *name = destination->name;
    if (!is_intact(fd, size_bytes)) {
        error_set(error, ERROR_DAMAGED,
                  "%s was truncated or written to while it was being recorded, so "
                  "the trace is ruined; give -o a file that the program leaves alone",
                  name);
        return NULL;
    }
    if (path_names_file(name, fd))
        return name;
    if (!path_names_file(destination->path, fd) && !path_give(fd, destination->path)) {
        save_elsewhere(destination, fd, errno, error);
        return NULL;
    }
    g_autofree char *text =
        g_strdup_printf("%s was removed or moved while it was being recorded; the whole trace is in %s", name,
                        destination->path);
    listener->warning(text);
    return destination->path;
}

void output_file_warn_if_gone(const struct destination *destination, const struct record_listener *listener)
{
    if (!destination->path || access(destination->path, F_OK) == 0 || access(destination->name, F_OK) == 0)
        return;
    g_autofree char *text = g_strdup_printf("%s is no longer there: it was removed or moved after the "
                                            "recording, while the program went on natively",
                                            destination->name);
    listener->warning(text);
}
