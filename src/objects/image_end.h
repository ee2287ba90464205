/* image_end.h: tells when a reader in time order has passed the last record of an image. No event says so. */
#ifndef FURROW_OBJECTS_IMAGE_END_H
#define FURROW_OBJECTS_IMAGE_END_H

#include "trace/read/trace.h"

/* Whether all its threads ended so long before `now_ns` that none of their records can follow. */
bool image_has_ended(const struct trace *trace, uint32_t image, uint64_t now_ns);

#endif
