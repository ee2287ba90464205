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

char *destination_failure(const struct destination *destination, int error)
{
    return g_strdup_printf("cannot write %s: %s; choose another file with -o", destination->name,
                           g_strerror(error));
}

/* Returns an errno, or 0. */
static int locate(struct destination *destination)
{
    g_autofree char *path = path_resolve(destination->name, &destination->descriptor);
    if (!path)
        return errno;
    if (destination->descriptor >= 0) {
        int flags = fcntl(destination->descriptor, F_GETFL);
        return flags < 0 || (flags & O_ACCMODE) == O_RDONLY ? EBADF : 0;
    }
    struct stat status = {.st_mode = S_IFREG};
    if (stat(destination->name, &status) != 0 && (errno != ENOENT || !*destination->name))
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    if (!S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode))
        return access(destination->name, W_OK) == 0 ? 0 : errno;
    g_autofree char *folder = g_path_get_dirname(path);
    destination->path = g_steal_pointer(&path);
    return access(folder, W_OK | X_OK) == 0 ? 0 : errno;
}

char *destination_init(struct destination *destination, const char *name, enum file_kind kind)
{
    *destination = (struct destination){g_strdup(name), NULL, -1, kind};
    int error = locate(destination);
    return error ? destination_failure(destination, error) : NULL;
}

void destination_clear(struct destination *destination)
{
    g_clear_pointer(&destination->name, g_free);
    g_clear_pointer(&destination->path, g_free);
}

/* A name without an extension, such as `out`, promises no kind, so any result that a trace can give again
 * makes way there. */
static bool makes_way(enum file_kind found, const struct destination *destination)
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

char *destination_refusal(const struct destination *destination)
{
    if (!destination->path)
        return NULL;
    const char *role = given_files_role(destination->path);
    if (role)
        return g_strdup_printf("%s is %s; give the output another name", destination->name, role);
    struct stat status;
    if (lstat(destination->path, &status) != 0)
        return NULL;
    /* An earlier trace is only moved, so it may be read-only. */
    if (S_ISREG(status.st_mode) &&
        access(destination->path, destination->kind == FILE_TRACE ? R_OK : R_OK | W_OK) != 0)
        return destination_failure(destination, errno);
    enum file_kind found = S_ISREG(status.st_mode) ? file_kind_of(destination->path) : FILE_FOREIGN;
    if (makes_way(found, destination))
        return NULL;
    return g_strdup_printf(
        "%s is %s, so it is not replaced by %s; remove it, or give the output another name",
        destination->name, file_kind_noun(found), file_kind_noun(destination->kind));
}

int destination_open_stream(const struct destination *destination)
{
    return destination->descriptor >= 0 ? fcntl(destination->descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                                        : open(destination->name, O_WRONLY | O_CLOEXEC | O_NOCTTY);
}
