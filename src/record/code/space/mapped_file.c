#include "record/code/space/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>

/* Takes over `path`. */
static bool try_path(struct mapped_file *file, char *path, const uint64_t *inode)
{
    if (stat(path, &file->status) == 0 && S_ISREG(file->status.st_mode) &&
        (!inode || file->status.st_ino == *inode))
        file->path = path;
    else
        g_free(path);
    return file->path;
}

/* For links in /proc, whose text is the file's name. */
static bool try_link(struct mapped_file *file, char *link, const uint64_t *inode)
{
    g_autofree char *target = g_file_read_link(link, NULL);
    if (g_strcmp0(target, file->name) == 0)
        return try_path(file, link, inode);
    g_free(link);
    return false;
}

static bool try_name(struct mapped_file *file, pid_t tid, const uint64_t *inode)
{
    return try_link(file, g_strdup_printf("/proc/%d/exe", tid), inode) ||
           ((inode || !g_str_has_suffix(file->name, DELETED_MARK)) &&
            (try_path(file, g_strdup_printf("/proc/%d/root%s", tid, file->name), inode) ||
             try_path(file, g_strdup(file->name), inode)));
}

static bool try_descriptors(struct mapped_file *file, pid_t tid, uint64_t inode)
{
    g_autoptr(GArray) descriptors = procfs_descriptors(tid);
    for (guint i = descriptors->len; !file->path && i-- > 0;)
        try_link(file, g_strdup_printf("/proc/%d/fd/%d", tid, g_array_index(descriptors, int, i)), &inode);
    return file->path;
}

/* In maps a newline is written as \012, and so is that very text. Anyone may read the link in map_files, but
 * following it needs privileges. On an overlay file system, maps may give another inode than stat does. */
struct mapped_file mapped_file_find(pid_t tid, const struct area *area)
{
    g_autofree char *link =
        g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, area->start, area->end);
    char *name = strstr(area->name, "\\012") ? g_file_read_link(link, NULL) : NULL;
    struct mapped_file file = {.name = name ? name : g_strdup(area->name)};
    if (!try_path(&file, g_steal_pointer(&link), NULL) && !try_name(&file, tid, &area->inode) &&
        !try_name(&file, tid, NULL))
        try_descriptors(&file, tid, area->inode);
    procfs_remove_deleted_mark(file.name, file.path ? file.status.st_ino : area->inode);
    return file;
}

void mapped_file_clear(struct mapped_file *file)
{
    g_free(file->name);
    g_free(file->path);
}

int mapped_file_open(pid_t tid, const struct area *area)
{
    struct mapped_file file = mapped_file_find(tid, area);
    int fd = file.path ? open(file.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    mapped_file_clear(&file);
    return fd;
}
