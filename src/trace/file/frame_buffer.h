/* frame_buffer.h: the frames of a live trace that are still needed, by their offset in the stream. Any thread
 * may call these. */
#ifndef FURROW_TRACE_FILE_FRAME_BUFFER_H
#define FURROW_TRACE_FILE_FRAME_BUFFER_H

#include "base/bytes.h"

struct shelf;

struct shelf *shelf_new(void);
void shelf_free(struct shelf *shelf); /* Accepts NULL. */

/* Takes over the bytes of a whole frame. They stay where they are until they are removed. */
void shelf_put(struct shelf *shelf, uint64_t offset, struct buffer frame);
struct cursor shelf_get(struct shelf *shelf, uint64_t offset); /* Empty if there is none. */
void shelf_remove(struct shelf *shelf, uint64_t offset);

#endif
