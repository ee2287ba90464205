/* procfs_areas.c: works on areas that have been read. Nothing here may look at a process, since the
 * supervisor's fuzz target links this file while it replaces procfs.c. */
#include "record/os/procfs.h"

void procfs_clear_areas(struct areas *areas)
{
    g_array_free(areas->list, true);
    g_free(areas->text);
}

const struct area *procfs_find_area(const struct areas *areas, uint64_t start, uint64_t end)
{
    for (unsigned i = 0; i < areas->list->len; i++) {
        const struct area *area = &g_array_index(areas->list, struct area, i);
        if (area->start < end && area->end > start)
            return area;
    }
    return NULL;
}

void procfs_remove_deleted_mark(char *path, uint64_t inode)
{
    struct stat status;
    if (g_str_has_suffix(path, DELETED_MARK) && (stat(path, &status) != 0 || status.st_ino != inode))
        path[strlen(path) - strlen(DELETED_MARK)] = '\0';
}
