/* shared_file.h: sparse memory that the supervisor shares with a family. Both sides keep its
 * first page mapped, and map other parts from that, so neither holds a descriptor. Thread safe. */
#ifndef FURROW_RECORD_OS_SHARED_FILE_H
#define FURROW_RECORD_OS_SHARED_FILE_H

#include "record/os/remote.h"

struct shared_file {
    uint8_t *start; /* The supervisor's writable mapping of the first `start_bytes`; NULL if there is none. */
    size_t start_bytes;
    int guest_fd; /* The runtime closes it; or -1. */
};

/* Creates the file, and maps its first `start_bytes` both here and at `guest_address`. If `is_code`, the
 * program can run it but never write it. Close the file after a failure too. */
bool shared_file_create(struct shared_file *file, struct remote *remote, uint64_t size_bytes,
                        size_t start_bytes, uint64_t guest_address, bool is_code, GError **error);
void shared_file_close(struct shared_file *file);

uint8_t *shared_file_map(const struct shared_file *file, uint64_t offset, size_t size_bytes); /* Or NULL. */

#endif
