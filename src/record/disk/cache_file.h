/* cache_file.h: a file of the cache folder is a row of parts, each with a checksum that also covers the key
 * and all parts before it. The file does not say where parts end: read them in the sizes that they were
 * written in. A part that has been read is what this build once wrote, so it needs no further checks.
 *
 * Files are read and not mapped, so one that is cut short or goes stale on NFS cannot raise SIGBUS. */
#ifndef FURROW_RECORD_DISK_CACHE_FILE_H
#define FURROW_RECORD_DISK_CACHE_FILE_H

#include "base/bytes.h"

#include <sys/types.h>

/* After a failure, further calls do nothing and fail too. */
struct cache_file {
    int fd;
    off_t offset;
    uint64_t checksum; /* So far. */
    size_t size_bytes; /* Of a file that is being read. */
    bool failed;
};

void cache_file_put(struct cache_file *file, const void *bytes, size_t size_bytes);
void cache_file_put_buffer(struct cache_file *file, const struct buffer *buffer); /* With its size. */

/* After a failure `bytes` holds anything. */
bool cache_file_get(struct cache_file *file, void *bytes, size_t size_bytes);
bool cache_file_get_buffer(struct cache_file *file, struct buffer *empty);

/* Two rows of parts, which can be read at the same time: `second` runs in a thread of its own. */
typedef void cache_file_user(void *context, struct cache_file *file);
void cache_file_put_pair(struct cache_file *file, cache_file_user *first, cache_file_user *second,
                         void *context);
void cache_file_get_pair(struct cache_file *file, cache_file_user *first, cache_file_user *second,
                         void *context);

#endif
