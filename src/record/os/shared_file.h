/* shared_file.h: sparse memory that the supervisor shares with a family. Both sides keep its
 * first page mapped, and map other parts from that, so the program holds no descriptor. Thread safe. */
#ifndef FURROW_RECORD_OS_SHARED_FILE_H
#define FURROW_RECORD_OS_SHARED_FILE_H

#include "record/os/remote.h"

struct shared_file {
    uint8_t *start; /* The supervisor's writable mapping of the first `start_bytes`; NULL if there is none. */
    size_t start_bytes;
    int guest_fd;     /* The runtime closes it; or -1. */
    int fd;           /* The supervisor's, of a code file that later families may map too; or 0. */
    bool was_offered; /* It has served an earlier family. */
};

#define SHARED_FILE_NONE ((struct shared_file){.guest_fd = -1})

/* Creates the file, and maps its first `start_bytes` both here and at `guest_address`. If `is_code`, the
 * program can run it but never write it. Close the file after a failure too. */
bool shared_file_create(struct shared_file *file, struct remote *remote, uint64_t size_bytes,
                        size_t start_bytes, uint64_t guest_address, bool is_code, GError **error);
/* Maps the start of a code file in another program too. False if that program cannot reach it. */
bool shared_file_offer(struct shared_file *file, struct remote *remote, uint64_t guest_address);
void shared_file_keep_to_family(struct shared_file *file); /* It cannot be offered any more. */
void shared_file_close(struct shared_file *file);

/* The address is aligned as the offset is, up to a huge page. NULL on failure. */
uint8_t *shared_file_map(const struct shared_file *file, uint64_t offset, size_t size_bytes);

#endif
