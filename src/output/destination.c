/* destination.c: the rule of what an output may replace. */
#include "output/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "output/given_files.h"
#include "output/path.h"

bool destination_fail(const struct destination *destination, GError **error)
{
    return error_set(error, ERROR_FILE, "cannot write %s: %s; choose another file with -o", destination->name,
                     g_strerror(errno));
}

/* Sets errno as a write would. */
static bool check_writable(int descriptor)
{
    int flags = fcntl(descriptor, F_GETFL);
    errno = EBADF;
    return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY;
}

bool destination_init(struct destination *destination, const char *name, enum file_kind kind, GError **error)
{
    *destination = (struct destination){g_strdup(name), NULL, -1, kind};
    g_autofree char *path = path_resolve(name, &destination->descriptor);
    if (!path)
        return destination_fail(destination, error);
    if (destination->descriptor >= 0)
        return check_writable(destination->descriptor) || destination_fail(destination, error);
    struct stat status = {.st_mode = S_IFREG};
    if (stat(name, &status) != 0 && (errno != ENOENT || !*name))
        return destination_fail(destination, error);
    if (S_ISDIR(status.st_mode)) {
        errno = EISDIR;
        return destination_fail(destination, error);
    }
    if (!S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode))
        return access(name, W_OK) == 0 || destination_fail(destination, error);
    g_autofree char *folder = g_path_get_dirname(path);
    destination->path = g_steal_pointer(&path);
    return access(folder, W_OK | X_OK) == 0 || destination_fail(destination, error);
}

void destination_clear(struct destination *destination)
{
    g_clear_pointer(&destination->name, g_free);
    g_clear_pointer(&destination->path, g_free);
}

/* A name without an extension, such as `out`, promises no kind, so any result that a trace can give again
 * may be replaced there. */
static bool is_replaceable(enum file_kind found, const struct destination *destination)
{
    if (found == FILE_EMPTY || found == destination->kind)
        return true;
    if (found == FILE_NUMBERS)
        return destination->kind == FILE_EXPORT;
    if (destination->kind == FILE_TRACE)
        return found == FILE_PACKED_TRACE;
    bool is_derived = found == FILE_TEXT || found == FILE_PAGE || found == FILE_PLOT || found == FILE_EXPORT;
    return is_derived && !strchr(strrchr(destination->path, '/'), '.');
}

bool destination_may_replace(const struct destination *destination, GError **error)
{
    if (!destination->path)
        return true;
    const char *role = given_files_role(destination->path);
    if (role)
        return error_set(error, ERROR_ARGUMENT, "%s is %s; give the output another name", destination->name,
                         role);
    struct stat status;
    if (lstat(destination->path, &status) != 0)
        return true;
    /* An earlier trace is only moved, so it may be read-only. */
    if (S_ISREG(status.st_mode) &&
        access(destination->path, destination->kind == FILE_TRACE ? R_OK : R_OK | W_OK) != 0)
        return destination_fail(destination, error);
    enum file_kind found = S_ISREG(status.st_mode) ? file_kind_of(destination->path) : FILE_FOREIGN;
    if (is_replaceable(found, destination))
        return true;
    return error_set(error, ERROR_ARGUMENT,
                     "%s is %s, so it is not replaced by %s; remove it, or give the output another name",
                     destination->name, file_kind_noun(found), file_kind_noun(destination->kind));
}

int destination_open_stream(const struct destination *destination, GError **error)
{
    int fd = destination->descriptor >= 0 ? fcntl(destination->descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                                          : open(destination->name, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        destination_fail(destination, error);
    return fd;
}
