/* given_files.c: files are compared by device and inode, and by path where they do not exist yet. */
#include "output/given_files.h"

#include <glib.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

#include "output/path.h"

#define ARGUMENT_ROLE "named in the command's arguments"
#define SEPARATORS " \t\n=,:;@<>|&()`'\""

static GHashTable *roles; /* By identity or by path. */

static char *identity_of(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    return g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
}

/* Takes `key`, which may be NULL. The first role stays. */
static void add_key(char *key, const char *role)
{
    if (!roles)
        roles = g_hash_table_new(g_str_hash, g_str_equal);
    if (key && !g_hash_table_contains(roles, key))
        g_hash_table_insert(roles, key, (void *)role);
    else
        g_free(key);
}

void given_files_add(const char *path, const char *role)
{
    add_key(identity_of(path), role);
}

/* The command may be about to create the file. A bare word is more likely something else: a target, or a
 * mode. */
static void add_whole_name(const char *name)
{
    given_files_add(name, ARGUMENT_ROLE);
    if (strpbrk(name, "./"))
        add_key(path_resolve(name, NULL), ARGUMENT_ROLE);
}

static void add_argument(const char *argument)
{
    add_whole_name(argument);
    if (strchr(argument, '='))
        add_whole_name(strchr(argument, '=') + 1);
    if (argument[0] == '-' && g_ascii_isalpha(argument[1]) && strpbrk(argument, "./"))
        given_files_add(argument + 2, ARGUMENT_ROLE);
    g_auto(GStrv) words = g_strsplit_set(argument, SEPARATORS, 0);
    for (char **word = words; *word; word++)
        given_files_add(*word, ARGUMENT_ROLE);
}

void given_files_add_command(char *const *command)
{
    g_autofree char *program = g_find_program_in_path(command[0]);
    if (program)
        given_files_add(program, "the program to run");
    for (char *const *argument = command + 1; *argument; argument++)
        add_argument(*argument);
}

void given_files_add_descriptors(void)
{
    given_files_add("/proc/self/fd/0", "standard input");
    given_files_add("/proc/self/fd/1", "standard output");
    given_files_add("/proc/self/fd/2", "standard error");
    g_autoptr(GDir) folder = g_dir_open("/proc/self/fd", 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename("/proc/self/fd", name, NULL);
        given_files_add(path, "open as a descriptor that furrow inherited");
    }
}

const char *given_files_role(const char *path)
{
    if (!roles)
        return NULL;
    g_autofree char *identity = identity_of(path);
    const char *role = identity ? g_hash_table_lookup(roles, identity) : NULL;
    return role ? role : g_hash_table_lookup(roles, path);
}
