/* frame_writer.h: writes a file's header, its frames, and at last its index. The first failed write is
 * remembered and nothing is written after it, so the file stays a valid, incomplete trace. Use it from one
 * thread at a time. */
#ifndef FURROW_TRACE_FILE_FRAME_WRITER_H
#define FURROW_TRACE_FILE_FRAME_WRITER_H

#include <stdatomic.h>
#include <sys/uio.h>

#include "trace/file/frame.h"

/* Takes a frame, or the file's header, in place of a file. Returns 0 or an errno. */
typedef int frame_sink(void *context, const struct iovec *parts, int count, bool is_chunk);

struct frame_writer {
    int fd;           /* It need not be seekable. */
    frame_sink *sink; /* In place of `fd`, or NULL. There is then no index. */
    void *sink_context;
    struct buffer head; /* Of the next frame; the caller fills it. */
    struct buffer index;
    /* Any thread may read these. */
    atomic_int error;
    atomic_uint_least64_t size_bytes;
};

/* The caller has set `fd`, or `sink` and its context, and cleared the rest. */
void frame_writer_start(struct frame_writer *writer);
/* Writes a frame with the pending head, and empties that. `body` may be NULL. */
void frame_writer_put(struct frame_writer *writer, enum frame_kind kind, const struct buffer *body);
/* Writes the index and the end, closes the file, and frees the buffers. */
void frame_writer_finish(struct frame_writer *writer, bool complete);

#endif
