#include "record/disk/cache_file.h"

#include <sys/uio.h>
#include <xxhash.h>

enum { PIECE_BYTES = 256 << 10 }; /* It is summed while it is still in the processor's cache. */

/* The two rows of a pair follow it. */
struct pair_head {
    off_t second_offset;
    uint64_t last_checksums[2];
};

struct second_row {
    struct cache_file file;
    cache_file_user *read;
    void *context;
};

static bool advance(struct cache_file *file, const struct iovec parts[2], ssize_t done_bytes)
{
    file->offset += done_bytes;
    return done_bytes == (ssize_t)(parts[0].iov_len + parts[1].iov_len);
}

void cache_file_put(struct cache_file *file, const void *bytes, size_t size_bytes)
{
    for (size_t done = 0; done < size_bytes && !file->failed; done += PIECE_BYTES) {
        struct iovec parts[] = {{(uint8_t *)bytes + done, MIN(size_bytes - done, PIECE_BYTES)},
                                {&file->checksum, sizeof file->checksum}};
        file->checksum = XXH3_64bits_withSeed(parts[0].iov_base, parts[0].iov_len, file->checksum);
        file->failed = !advance(file, parts, pwritev(file->fd, parts, 2, file->offset));
    }
}

bool cache_file_get(struct cache_file *file, void *bytes, size_t size_bytes)
{
    for (size_t done = 0; done < size_bytes && !file->failed; done += PIECE_BYTES) {
        uint64_t before = file->checksum;
        struct iovec parts[] = {{(uint8_t *)bytes + done, MIN(size_bytes - done, PIECE_BYTES)},
                                {&file->checksum, sizeof file->checksum}};
        file->failed = !advance(file, parts, preadv(file->fd, parts, 2, file->offset)) ||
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

static struct cache_file row_at(const struct cache_file *file, unsigned number, off_t offset)
{
    struct cache_file row = *file;
    row.offset = offset;
    row.checksum += number + 1;
    return row;
}

static struct cache_file first_row(const struct cache_file *file)
{
    return row_at(file, 0, file->offset + (off_t)(sizeof(struct pair_head) + sizeof file->checksum));
}

void cache_file_put_pair(struct cache_file *file, cache_file_user *first, cache_file_user *second,
                         void *context)
{
    struct cache_file rows[2] = {first_row(file)};
    first(context, &rows[0]);
    struct pair_head head = {rows[0].offset, {rows[0].checksum}};
    rows[1] = row_at(file, 1, head.second_offset);
    rows[1].failed |= rows[0].failed;
    second(context, &rows[1]);
    head.last_checksums[1] = rows[1].checksum;
    file->failed |= rows[1].failed;
    cache_file_put(file, &head, sizeof head);
    file->offset = rows[1].offset;
}

static void *read_second_row(void *row_pointer)
{
    struct second_row *row = row_pointer;
    row->read(row->context, &row->file);
    return NULL;
}

void cache_file_get_pair(struct cache_file *file, cache_file_user *first, cache_file_user *second,
                         void *context)
{
    struct cache_file row = first_row(file);
    struct second_row other = {row_at(file, 1, 0), second, context};
    struct pair_head head;
    if (!cache_file_get(file, &head, sizeof head))
        return;
    other.file.offset = head.second_offset;
    GThread *thread = g_thread_try_new("loader", read_second_row, &other, NULL);
    first(context, &row);
    if (thread)
        g_thread_join(thread);
    else
        read_second_row(&other);
    file->failed = row.failed || other.file.failed || row.checksum != head.last_checksums[0] ||
                   other.file.checksum != head.last_checksums[1];
    file->offset = other.file.offset;
}
