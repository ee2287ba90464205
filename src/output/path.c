/* path.c: /proc/self/fd is the way to a file that has no name. */
#include "output/path.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40, COPY_BYTES = 1 << 30 };

static char *resolve_folder(const char *name)
{
    g_autofree char *folder = g_path_get_dirname(name), *base = g_path_get_basename(name);
    char real_folder[PATH_MAX];
    return realpath(folder, real_folder) ? g_build_filename(real_folder, base, NULL) : NULL;
}

static int descriptor_named_by(const char *path)
{
    char own_folder[PATH_MAX];
    g_autofree char *folder = g_path_get_dirname(path), *base = g_path_get_basename(path);
    guint64 number = 0;
    bool is_own = g_ascii_string_to_unsigned(base, 10, 0, INT_MAX, &number, NULL) &&
                  realpath("/proc/self/fd", own_folder) && g_str_equal(folder, own_folder);
    return is_own ? (int)number : -1;
}

char *path_resolve(const char *name, int *descriptor)
{
    g_autofree char *next = g_strdup(name);
    for (int links = 0; links < MAX_LINKS; links++) {
        g_autofree char *path = resolve_folder(next);
        int named = path ? descriptor_named_by(path) : -1;
        if (descriptor)
            *descriptor = named;
        g_autofree char *target = path && named < 0 ? g_file_read_link(path, NULL) : NULL;
        if (!target)
            return g_steal_pointer(&path);
        g_autofree char *folder = g_path_get_dirname(path);
        g_free(next);
        next = g_build_filename(g_path_is_absolute(target) ? "/" : folder, target, NULL);
    }
    errno = ELOOP;
    return NULL;
}

int path_open_temporary(GError **error)
{
    sigset_t all, signal_mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &signal_mask);
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "furrow-XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd >= 0)
        unlink(path);
    else
        error_set(error, ERROR_FILE,
                  "cannot create a temporary file in %s: %s; set TMPDIR to a folder with room",
                  g_get_tmp_dir(), g_strerror(errno));
    pthread_sigmask(SIG_SETMASK, &signal_mask, NULL);
    return fd;
}

bool path_names_file(const char *path, int fd)
{
    struct stat named, file;
    return stat(path, &named) == 0 && fstat(fd, &file) == 0 && named.st_dev == file.st_dev &&
           named.st_ino == file.st_ino;
}

static char *link_to(int fd)
{
    return g_strdup_printf("/proc/self/fd/%d", fd);
}

char *path_of_file(int fd)
{
    g_autofree char *link = link_to(fd), *path = g_file_read_link(link, NULL);
    /* NFS renames a file that is deleted while open, and removes it when it is closed. */
    bool is_named = path && path_names_file(path, fd) && !g_str_has_prefix(strrchr(path, '/'), "/.nfs");
    return is_named ? g_steal_pointer(&path) : NULL;
}

static bool copy_contents(int fd, int copy_fd)
{
    off_t offset = 0;
    ssize_t count = 0;
    while ((count = sendfile(copy_fd, fd, &offset, COPY_BYTES)) > 0)
        continue;
    struct stat status;
    if (count < 0 || fstat(fd, &status) != 0)
        return false;
    if (fchown(copy_fd, (uid_t)-1, status.st_gid) == 0)
        fchmod(copy_fd, status.st_mode & ACCESSPERMS);
    futimens(copy_fd, (struct timespec[]){status.st_atim, status.st_mtim});
    return true;
}

static bool copy_file(int fd, const char *path)
{
    int copy_fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (copy_fd < 0)
        return false;
    int error = copy_contents(fd, copy_fd) ? 0 : errno;
    if (close(copy_fd) != 0 && !error)
        error = errno;
    if (error)
        unlink(path);
    errno = error;
    return !error;
}

bool path_give(int fd, const char *path)
{
    g_autofree char *link = link_to(fd), *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, ACCESSPERMS);
    return linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0 || copy_file(fd, path);
}

char *path_give_numbered(int fd, const char *stem)
{
    for (unsigned number = 1;; number++) {
        g_autofree char *path = g_strdup_printf("%s.%u", stem, number);
        if (path_give(fd, path))
            return g_steal_pointer(&path);
        if (errno != EEXIST)
            return NULL;
    }
}
