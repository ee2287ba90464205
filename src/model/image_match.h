/* image_match.h: what --exe means, when recording and when reading. */
#ifndef FURROW_MODEL_IMAGE_MATCH_H
#define FURROW_MODEL_IMAGE_MATCH_H

#include "model/model.h"

/* Tries the glob on the program's path and on the name that it was started by, which differ for a symbolic
 * link; and on the base name of each. */
bool image_matches(const struct image_start *image, const char *glob);

#endif
