#include "trace/file/frame_writer.h"

#include <errno.h>
#include <unistd.h>

#include "trace/file/section.h"

static void write_parts(struct frame_writer *writer, struct iovec *parts, int count)
{
    while (count > 0 && !writer->failure) {
        ssize_t written = writev(writer->fd, parts, count);
        if (written <= 0) {
            if (written == 0 || errno != EINTR)
                writer->failure = written == 0 ? EIO : errno;
            continue;
        }
        writer->size_bytes += (uint64_t)written;
        for (; count > 0 && (size_t)written >= parts->iov_len; parts++, count--)
            written -= (ssize_t)parts->iov_len;
        if (count > 0)
            *parts = (struct iovec){(char *)parts->iov_base + written, parts->iov_len - (size_t)written};
    }
}

static void pass_parts(struct frame_writer *writer, const struct iovec *parts, int count, bool is_chunk)
{
    if (!writer->failure && !writer->sink(writer->sink_context, parts, count, is_chunk))
        writer->failure = EPIPE;
    for (int i = 0; i < count; i++)
        writer->size_bytes += parts[i].iov_len;
}

void frame_writer_start(struct frame_writer *writer)
{
    uint8_t header[FILE_HEADER_BYTES] = FILE_MAGIC;
    store_u32(header + FILE_MAGIC_BYTES, TRACE_FORMAT_VERSION);
    struct iovec part = {header, sizeof header};
    if (writer->sink)
        pass_parts(writer, &part, 1, false);
    else
        write_parts(writer, &part, 1);
}

void frame_writer_put(struct frame_writer *writer, enum frame_kind kind, const struct buffer *body)
{
    static const struct buffer no_body;
    body = body ? body : &no_body;
    uint8_t header[FRAME_HEADER_BYTES];
    frame_make_header(header, kind, &writer->head, body);
    struct iovec parts[] = {
        {header, sizeof header}, {writer->head.bytes, writer->head.size}, {body->bytes, body->size}};
    if (writer->sink) {
        pass_parts(writer, parts, G_N_ELEMENTS(parts), kind == FRAME_CHUNK);
        writer->head.size = 0;
        return;
    }
    uint64_t start = writer->size_bytes;
    write_parts(writer, parts, G_N_ELEMENTS(parts));
    if (!writer->failure)
        frame_put_entry(&writer->index, kind, &writer->head, body->size);
    else if (writer->size_bytes > start && ftruncate(writer->fd, (off_t)start) == 0)
        writer->size_bytes = start; /* A full disk leaves whole frames. */
    writer->head.size = 0;
}

void frame_writer_finish(struct frame_writer *writer, bool complete)
{
    uint8_t end[END_HEAD_BYTES] = {[sizeof(uint64_t)] = complete};
    store_u64(end, writer->size_bytes);
    struct buffer body = {0};
    section_put(&body, SECTION_INDEX_ENTRIES, &writer->index, SECTION_TABLES_LEVEL);
    frame_writer_put(writer, FRAME_INDEX, &body);
    buffer_free(&body);
    buffer_put(&writer->head, end, sizeof end);
    frame_writer_put(writer, FRAME_END, NULL);
    if (!writer->sink && close(writer->fd) != 0 && errno != EINTR && !writer->failure)
        writer->failure = errno;
    buffer_free(&writer->head);
    buffer_free(&writer->index);
}

bool frame_writer_check(const struct frame_writer *writer, GError **error)
{
    int cause = writer->failure;
    return !cause ||
           error_set(error, cause == EPIPE ? ERROR_BROKEN_PIPE : ERROR_FILE, "%s", g_strerror(cause));
}
