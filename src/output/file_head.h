/* file_head.h: the first bytes of a file, decompressed if it is gzip, xz or zstd. */
#ifndef FURROW_OUTPUT_FILE_HEAD_H
#define FURROW_OUTPUT_FILE_HEAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FILE_HEAD_BYTES = 8192 };

struct file_head {
    uint8_t bytes[FILE_HEAD_BYTES];
    size_t size_bytes; /* Less than FILE_HEAD_BYTES if that is all, or if the rest cannot be read. */
    bool was_compressed;
};

void file_head_read(int fd, struct file_head *head);

#endif
