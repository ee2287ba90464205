/* path.h: names of files, and giving an open file a name. path_resolve and path_give stand in for realpath
 * and link, and like them set only errno: their callers know what the failure means. */
#ifndef FURROW_OUTPUT_PATH_H
#define FURROW_OUTPUT_PATH_H

#include "base/error.h"

/* The absolute path that writing to `name` would reach, without symbolic links. The file need not exist. The
 * caller frees it. NULL, with errno, if the folder does not exist. *descriptor, unless NULL, becomes N for a
 * name like /dev/fd/N or /dev/stdout, and otherwise -1. */
char *path_resolve(const char *name, int *descriptor);

/* A file without a name in $TMPDIR, or -1. Call it before any thread has started. */
int path_open_temporary(GError **error);

bool path_names_file(const char *path, int fd);
/* What a file that is open is called now; NULL if it has lost its name. The caller frees it. */
char *path_of_file(int fd);

/* Makes `path`, which must not exist, a link to the file, or else a copy with its mode and times. A folder
 * that has gone is made again. `fd` must be readable. False, with errno, on failure; then there is no such
 * file. */
bool path_give(int fd, const char *path);
/* The same for the first of STEM.1, STEM.2, ... that is free. Returns that, for the caller to free, or NULL.
 */
char *path_give_numbered(int fd, const char *stem);

#endif
