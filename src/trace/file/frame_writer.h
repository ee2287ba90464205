/* frame_writer.h: writes a file's header, its frames, and at last its index. The first failed write is
 * remembered and nothing is written after it, so the file stays a valid, incomplete trace. Use it from one
 * thread at a time. */
#ifndef FURROW_TRACE_FILE_FRAME_WRITER_H
#define FURROW_TRACE_FILE_FRAME_WRITER_H

#include <stdatomic.h>
#include <sys/uio.h>

#include "base/error.h"
#include "trace/file/frame.h"

/* Takes a frame, or the file's header, in place of a file. False once its reader has gone. */
typedef bool frame_sink(void *context, const struct iovec *parts, int count, bool is_chunk);

struct frame_writer {
    int fd;           /* It need not be seekable. */
    frame_sink *sink; /* In place of `fd`, or NULL. There is then no index. */
    void *sink_context;
    struct buffer head; /* Of the next frame; the caller fills it. */
    struct buffer index;
    atomic_int failure;               /* The errno of the first failed write, or 0. */
    atomic_uint_least64_t size_bytes; /* Any thread may read it. */
};

/* The caller has set `fd`, or `sink` and its context, and cleared the rest. */
void frame_writer_start(struct frame_writer *writer);
/* Writes a frame with the pending head, and empties that. `body` may be NULL. */
void frame_writer_put(struct frame_writer *writer, enum frame_kind kind, const struct buffer *body);
/* Writes the index and the end, closes the file, and frees the buffers. */
void frame_writer_finish(struct frame_writer *writer, bool complete);

/* Fails once a write has failed. The message is only the cause, as the file has no name here. Any thread may
 * call it. */
bool frame_writer_check(const struct frame_writer *writer, GError **error);

#endif
