/* export_names.c: a name with a pid, a thread, a window or a phase in it is checked when its file is opened.
 */
#include "cli/verbs/export/export_names.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cli/print/message.h"
#include "cli/print/results.h"

/* What %e will stand for, if that is the command's own program; otherwise NULL. */
static char *name_of_program(const struct export_job *job)
{
    g_autofree char *path = job->options.module_globs ? NULL : results_program();
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return NULL;
    char magic[SELFMAG];
    bool is_elf = read(fd, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
    close(fd);
    return is_elf ? g_path_get_basename(path) : NULL;
}

/* NULL if only the run can tell. */
static char *expand(const struct export_job *job)
{
    g_autofree char *program = name_of_program(job);
    g_autoptr(GString) name = g_string_new(NULL);
    for (const char *at = job->pattern; *at; at++) {
        if (*at != '%' || *++at == '%')
            g_string_append_c(name, *at);
        else if (*at == 'e' && program)
            g_string_append(name, program);
        else
            return NULL;
    }
    return g_strdup(name->str);
}

static bool check_folder(const char *pattern)
{
    g_autofree char *folder =
        g_file_test(pattern, G_FILE_TEST_IS_DIR) ? g_strdup(pattern) : g_path_get_dirname(pattern);
    if (strchr(folder, '%') || access(folder, W_OK | X_OK) == 0)
        return true;
    message_error("cannot write %s: %s; choose another folder with -o", pattern, g_strerror(errno));
    return false;
}

static bool declare_simpoint_files(const char *name)
{
    static const char *const endings[] = {".bb", ".simpoints", ".weights"};
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        g_autofree char *file = export_simpoint_name(name, endings[i]);
        if (!results_declare(file, FILE_EXPORT))
            return false;
    }
    return true;
}

bool export_declare_names(const struct export_job *job, const struct export_format *format)
{
    if (g_str_equal(job->pattern, "-"))
        return true;
    g_autofree char *name = expand(job);
    if (name && format->write == export_simpoint)
        return declare_simpoint_files(name);
    if (!name || job->options.simpoints || (format->simulator && g_file_test(name, G_FILE_TEST_IS_DIR)))
        return check_folder(job->pattern);
    return results_declare(name, FILE_EXPORT);
}
