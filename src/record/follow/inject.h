/* inject.h: puts the runtime into a stopped process, which starts a family. */
#ifndef FURROW_RECORD_FOLLOW_INJECT_H
#define FURROW_RECORD_FOLLOW_INJECT_H

#include "record/server/process.h"

/* `threads` are all of the process's, and have been taken. They are detached in either case, and on failure
 * go on natively; *problem then says why, unless the process has died, and the caller frees it. The caller
 * must serve the family. With an `identity`, the trace gets no new image or thread. */
struct family *inject(struct recorder *recorder, struct remote *threads, unsigned count,
                      const struct image_start *image, const struct trace_identity *identity, char **problem);

#endif
