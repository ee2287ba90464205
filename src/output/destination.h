/* destination.h: where an output is to go, and whether it may replace what is there.
 *
 * A file may be replaced if it is empty or an earlier result of the same kind, and is not among the given
 * files of given_files.h. Pipes, character devices and descriptors are streams: they are written to, not
 * replaced. */
#ifndef FURROW_OUTPUT_DESTINATION_H
#define FURROW_OUTPUT_DESTINATION_H

#include <stdbool.h>

#include "output/kind.h"

struct destination {
    char *name;     /* As the user wrote it. */
    char *path;     /* As path_resolve returns it; NULL for a stream. */
    int descriptor; /* For a name like /dev/stdout; otherwise -1. */
    enum file_kind kind;
};

/* Returns NULL, or the reason why `name` cannot be written. The caller frees that, and clears the destination
 * either way. It creates nothing, and does not look into the file. */
char *destination_init(struct destination *destination, const char *name, enum file_kind kind);
void destination_clear(struct destination *destination);

/* NULL if what the destination holds now may be replaced; otherwise a line that the caller frees. */
char *destination_refusal(const struct destination *destination);

/* A new descriptor, or -1 and errno. */
int destination_open_stream(const struct destination *destination);

/* "cannot write NAME: ...", for an errno. The caller frees it. */
char *destination_failure(const struct destination *destination, int error);

#endif
