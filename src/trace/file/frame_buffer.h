/* frame_buffer.h: the frames of a live trace that are still needed, by their offset in the stream. Any thread
 * may call these. */
#ifndef FURROW_TRACE_FILE_FRAME_BUFFER_H
#define FURROW_TRACE_FILE_FRAME_BUFFER_H

#include "base/bytes.h"

struct frame_buffer;

struct frame_buffer *frame_buffer_new(void);
void frame_buffer_free(struct frame_buffer *frames); /* Accepts NULL. */

/* Takes over the bytes of a whole frame. They stay where they are until they are removed. */
void frame_buffer_put(struct frame_buffer *frames, uint64_t offset, struct buffer frame);
struct cursor frame_buffer_get(struct frame_buffer *frames, uint64_t offset); /* Empty if there is none. */
void frame_buffer_remove(struct frame_buffer *frames, uint64_t offset);

#endif
