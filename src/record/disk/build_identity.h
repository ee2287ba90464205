/* build_identity.h: tells this build of furrow, with its libraries, from all others. */
#ifndef FURROW_RECORD_DISK_BUILD_IDENTITY_H
#define FURROW_RECORD_DISK_BUILD_IDENTITY_H

#include "base/bytes.h"

/* Appends the build ids of the program and of its libraries. False if the program has none. */
bool build_identity_put(struct buffer *out);

#endif
