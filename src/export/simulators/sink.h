/* sink.h: a file of an export, compressed as its name says. It is one gzip member or one xz stream, since
 * ChampSim reads no further. Use a sink from one thread at a time. */
#ifndef FURROW_EXPORT_SIMULATORS_SINK_H
#define FURROW_EXPORT_SIMULATORS_SINK_H

#include "export/job/job.h"

/* bzip2 is known only so that such a name is refused, rather than given to plain bytes. */
enum packing { PACKING_NONE, PACKING_GZIP, PACKING_XZ, PACKING_ZSTD, PACKING_BZIP2, PACKINGS };

extern const struct packer {
    const char *ending, *program;
} packers[PACKINGS];

/* By the last letters, with or without a dot, as ChampSim decides. */
enum packing packing_of_name(const char *name);

struct sink;

/* `name` is borrowed.  */
struct sink *sink_open(const struct export_host *host, const char *name, enum packing packing,
                       GError **error);
/* False once a write has failed, or the reader of a pipe has gone. */
bool sink_write(struct sink *sink, const void *bytes, size_t size_bytes);
bool sink_close(struct sink *sink, GError **error);

#endif
