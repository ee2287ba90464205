/* destination.h: where an output is to go, and whether it may replace what is there.
 *
 * A file may be replaced if it is empty or an earlier result of the same kind, and is not among the given
 * files of given_files.h. Pipes, character devices and descriptors are streams: they are written to, not
 * replaced. */
#ifndef FURROW_OUTPUT_DESTINATION_H
#define FURROW_OUTPUT_DESTINATION_H

#include "base/error.h"
#include "output/kind.h"

struct destination {
    char *name;     /* As the user wrote it. */
    char *path;     /* As path_resolve returns it; NULL for a stream. */
    int descriptor; /* For a name like /dev/stdout; otherwise -1. */
    enum file_kind kind;
};

/* Fails if `name` cannot be written. The caller clears the destination either way. It creates nothing, and
 * does not look into the file. */
bool destination_init(struct destination *destination, const char *name, enum file_kind kind, GError **error);
void destination_clear(struct destination *destination);

/* Fails if what the destination holds now must stay. */
bool destination_may_replace(const struct destination *destination, GError **error);

/* A new descriptor, or -1. */
int destination_open_stream(const struct destination *destination, GError **error);

/* Sets "cannot write NAME: ..." from errno, after a system call that failed. Returns false. */
bool destination_fail(const struct destination *destination, GError **error);

#endif
