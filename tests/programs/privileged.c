/* With "show", prints its credentials. The other cases run arguments[2] with that word, each in its own way.
 */
#include "check.h"

#include <libgen.h>
#include <linux/capability.h>

static void show(void)
{
    struct __user_cap_data_struct sets[2];
    CHECK(syscall(SYS_capget, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0}, sets) == 0);
    dprintf(STDOUT_FILENO, "user %d, group %d, capabilities %x\n", geteuid(), getegid(), sets[0].permitted);
}

static void run_at(int directory, const char *path, int flags)
{
    CHECK(syscall(SYS_execveat, directory, path, (const char *[]){"target", "show", NULL}, environ, flags) ==
          0);
}

static void by_path(void)
{
    CHECK(execl(arguments[2], "target", "show", NULL) == 0);
}

static void by_descriptor(void)
{
    run_at(open(arguments[2], O_PATH), "", AT_EMPTY_PATH);
}

static void by_directory(void)
{
    char *name = basename(strdup(arguments[2]));
    int directory = open(dirname(arguments[2]), O_RDONLY);
    CHECK(chdir("/") == 0);
    run_at(directory, name, 0);
}

static void by_proc(void)
{
    CHECK(dup2(open(arguments[2], O_PATH), 9) == 9);
    run_at(AT_FDCWD, "/proc/self/fd/9", 0);
}

static void in_a_changed_root(void)
{
    CHECK(chroot(".") == 0);
    by_path();
}

static void without_capabilities(void)
{
    struct __user_cap_data_struct none[2] = {{0}};
    CHECK(syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0}, none) == 0);
    by_path();
}

CASES(CASE(show), CASE(by_path), CASE(by_descriptor), CASE(by_directory), CASE(by_proc),
      CASE(in_a_changed_root), CASE(without_capabilities))
