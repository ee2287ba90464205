#include "record/disk/cache_file.h"

#include <sys/uio.h>
#include <xxhash.h>

enum { PIECE_BYTES = 256 << 10 }; /* It is summed while it is still in the processor's cache. */

void cache_file_put(struct cache_file *file, const void *bytes, size_t size_bytes)
{
    for (size_t done = 0; done < size_bytes && !file->failed; done += PIECE_BYTES) {
        struct iovec parts[] = {{(uint8_t *)bytes + done, MIN(size_bytes - done, PIECE_BYTES)},
                                {&file->checksum, sizeof file->checksum}};
        file->checksum = XXH3_64bits_withSeed(parts[0].iov_base, parts[0].iov_len, file->checksum);
        file->failed = writev(file->fd, parts, 2) != (ssize_t)(parts[0].iov_len + parts[1].iov_len);
    }
}

bool cache_file_get(struct cache_file *file, void *bytes, size_t size_bytes)
{
    for (size_t done = 0; done < size_bytes && !file->failed; done += PIECE_BYTES) {
        uint64_t before = file->checksum;
        struct iovec parts[] = {{(uint8_t *)bytes + done, MIN(size_bytes - done, PIECE_BYTES)},
                                {&file->checksum, sizeof file->checksum}};
        file->failed = readv(file->fd, parts, 2) != (ssize_t)(parts[0].iov_len + parts[1].iov_len) ||
                       file->checksum != XXH3_64bits_withSeed(parts[0].iov_base, parts[0].iov_len, before);
    }
    return !file->failed;
}

void cache_file_put_buffer(struct cache_file *file, const struct buffer *buffer)
{
    cache_file_put(file, &buffer->size, sizeof buffer->size);
    cache_file_put(file, buffer->bytes, buffer->size);
}

bool cache_file_get_buffer(struct cache_file *file, struct buffer *empty)
{
    size_t size_bytes = 0;
    if (cache_file_get(file, &size_bytes, sizeof size_bytes) && size_bytes > 0 &&
        cache_file_get(file, buffer_reserve(empty, size_bytes), size_bytes))
        empty->size = size_bytes;
    return !file->failed;
}
