/* image_match.h: what --exe means, when recording and when reading. */
#ifndef FURROW_TRACE_IMAGE_MATCH_H
#define FURROW_TRACE_IMAGE_MATCH_H

#include "trace/model.h"

/* Tries the glob on the program's path and on the name that it was started by, which differ for a symbolic
 * link; and on the base name of each. */
bool image_matches(const struct image_start *image, const char *glob);

#endif
