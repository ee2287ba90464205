/* program_roles.c: names are compared without a version at their end, so python3.11 is python. */
#include "record/programs/program_roles.h"

#include <glib.h>
#include <string.h>

/* Each name has a space on both sides. */
static const char launchers[] = " ash bash busybox csh dash fish ksh mksh sh tcsh zsh bmake cmake ctest "
                                "gmake make ninja specinvoke specmake"
                                " chroot chrt env flock hyperfine ionice nice nohup numactl prlimit setarch "
                                "setpriv setsid stdbuf taskset time"
                                " timeout unshare xargs ";
static const char interpreters[] = " awk expect gawk lua mawk node perl php pypy python ruby specperl tclsh ";
static const char utilities[] = " basename cat chmod clear cmp cp cut date diff dirname echo expr false "
                                "getconf grep head hostname id ldconfig ln"
                                " ls lscpu mkdir mktemp mv nproc printf pwd readlink realpath rm rmdir sed "
                                "seq sleep stat stty sync tail tee"
                                " test touch tput tr true uname wc whoami ";

static bool is_installed(const char *path)
{
    return g_str_has_prefix(path, "/usr/bin/") || g_str_has_prefix(path, "/usr/sbin/") ||
           g_str_has_prefix(path, "/usr/lib") || g_str_has_prefix(path, "/bin/") ||
           g_str_has_prefix(path, "/sbin/");
}

enum program_role program_role_of(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    size_t length = strlen(name);
    while (length && strchr("0123456789.", name[length - 1]))
        length--;
    g_autofree char *word = g_strdup_printf(" %.*s ", (int)length, name);
    if (strstr(launchers, word))
        return ROLE_LAUNCHER;
    if (strstr(interpreters, word))
        return ROLE_INTERPRETER;
    return !is_installed(path) ? ROLE_OWN : strstr(utilities, word) ? ROLE_UTILITY : ROLE_INSTALLED;
}
