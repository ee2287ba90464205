#include "record/output_file.h"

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

static int create_regular(struct output_file *file, bool exists)
{
    char *resolved = exists ? realpath(file->path, NULL) : NULL;
    file->real_path = g_strdup(resolved ? resolved : file->path);
    free(resolved);
    if (exists) {
        file->earlier = g_strdup_printf("%s.%d.old", file->real_path, getpid());
        if (rename(file->real_path, file->earlier) != 0)
            return -1;
    }
    return open(file->real_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

bool output_file_create(struct output_file *file, const char *pattern, pid_t pid, const char *exe,
                        char **problem)
{
    *file = (struct output_file){.path = expand(pattern, pid, exe)};
    struct stat status;
    bool exists = stat(file->path, &status) == 0;
    file->fd = exists && !S_ISREG(status.st_mode) ? open(file->path, O_WRONLY | O_CLOEXEC | O_NOCTTY)
                                                  : create_regular(file, exists);
    if (file->fd >= 0)
        return true;
    *problem =
        g_strdup_printf("cannot write %s: %s; choose another file with -o", file->path, g_strerror(errno));
    output_file_settle(file, false);
    g_free(file->path);
    return false;
}

void output_file_settle(struct output_file *file, bool started)
{
    g_autofree char *old = g_strconcat(file->real_path, ".old", NULL);
    if (file->earlier)
        (void)rename(file->earlier, started ? old : file->real_path);
    else if (file->real_path && file->fd >= 0 && !started)
        unlink(file->real_path);
    g_clear_pointer(&file->real_path, g_free);
    g_clear_pointer(&file->earlier, g_free);
}
