#include "model/image_match.h"

#include <fnmatch.h>
#include <string.h>

static bool name_matches(const char *name, const char *glob)
{
    return strcmp(glob, name) == 0 || fnmatch(glob, name, 0) == 0;
}

static bool path_matches(const char *path, const char *glob)
{
    const char *slash = strrchr(path, '/');
    return name_matches(path, glob) || (slash && name_matches(slash + 1, glob));
}

bool image_matches(const struct image_start *image, const char *glob)
{
    return path_matches(image->exe, glob) ||
           (image->argv && image->argv[0] && path_matches(image->argv[0], glob));
}
