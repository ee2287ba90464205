/* privacy.c: a group's permissions carry over only to a file of the same group. */
#include "output/privacy.h"

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define OWNER_ONLY (S_IRUSR | S_IWUSR)

struct permissions {
    mode_t mode;
    gid_t group;
};

static GArray *sources;
static mode_t usual_mode;

static bool read_permissions(const char *path, struct permissions *permissions)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    /* With an access control list, the mode does not say who may read. */
    bool has_list = getxattr(path, "system.posix_acl_access", NULL, 0) > 0;
    *permissions = (struct permissions){has_list ? OWNER_ONLY : status.st_mode, status.st_gid};
    return true;
}

void privacy_add_source(const char *path)
{
    struct permissions source;
    if (!read_permissions(path, &source))
        return;
    if (!sources) {
        sources = g_array_new(false, false, sizeof source);
        mode_t mask = umask(0);
        umask(mask);
        usual_mode = DEFFILEMODE & ~mask;
    }
    g_array_append_val(sources, source);
}

static mode_t allowed_by(const struct permissions *source, gid_t group)
{
    mode_t for_everyone = source->mode & source->mode >> 3 & S_IRWXO;
    return source->group == group ? source->mode : for_everyone << 3 | for_everyone;
}

void privacy_apply(int fd, const char *replaced)
{
    struct stat status;
    if (!sources || fstat(fd, &status) != 0)
        return;
    mode_t mode = usual_mode;
    for (guint i = 0; i < sources->len; i++)
        mode &= allowed_by(&g_array_index(sources, struct permissions, i), status.st_gid);
    struct permissions earlier;
    if (read_permissions(replaced, &earlier))
        mode &= allowed_by(&earlier, status.st_gid);
    fchmod(fd, mode | OWNER_ONLY);
}
