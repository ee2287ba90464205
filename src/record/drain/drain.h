/* drain.h: takes threads' full buffers, encodes them on every core, and appends the chunks in order.
 *
 * A stream is one thread's ring of buffers. Only the thread that serves its family calls stream_ functions.
 */
#ifndef FURROW_RECORD_DRAIN_DRAIN_H
#define FURROW_RECORD_DRAIN_DRAIN_H

#include "guest/abi/protocol.h"
#include "record/drain/live_sender.h"
#include "record/options/sink.h"

#include <semaphore.h>

struct code_cache;
struct drain;
struct buffer_stream;

/* `sender` is NULL unless the trace is live. The eventfd `wake_fd` is written to when the writer has failed.
 */
struct drain *drain_new(const struct record_options *options, struct record_sink *sink,
                        struct live_sender *sender, int wake_fd);
void drain_free(struct drain *drain); /* All streams must have drained. */
/* No core is left for a thread and its server to spin on. Thread safe. */
bool drain_is_crowded(const struct drain *drain);

/* Tells the reader of a live trace up to which time it has all chunks. Only the main thread calls this. */
void drain_settle(struct drain *drain);

/* Takes over the mapping of `slot`. Once the stream is closed and all of it written, index + 1 is pushed on
 * `drained`; `cache` must last until then. */
struct buffer_stream *stream_new(struct drain *drain, struct thread_slot *slot, uint32_t index,
                                 struct code_cache *cache, GAsyncQueue *drained);
void stream_begin(struct buffer_stream *stream, uint32_t trace_thread);
/* The thread goes on in another stream, and `written` is posted when that may start. Returns its number. */
uint32_t stream_hand_on(struct buffer_stream *stream, sem_t *written);
void stream_collect(struct buffer_stream *stream); /* Queues the buffers that were handed over. */
void stream_flush(struct buffer_stream *stream);   /* Gets what is in the current buffer, now or soon. */
/* Whether the buffer with that number has been written, or has yet to be begun. If not, urges it on. */
bool stream_flush_through(struct buffer_stream *stream, uint32_t number);
/* The thread may still be writing, so its slot is neither cleared nor used again: MAX_SLOTS is its index. */
void stream_disown(struct buffer_stream *stream);
void stream_close(struct buffer_stream *stream); /* Takes what the thread has published. */

#endif
