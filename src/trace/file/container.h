/* container.h: finds the frames of a file that may be damaged. Any thread may call these. */
#ifndef FURROW_TRACE_FILE_CONTAINER_H
#define FURROW_TRACE_FILE_CONTAINER_H

#include <stdatomic.h>

#include "trace/file/damage.h"
#include "trace/file/frame.h"
#include "trace/file/frame_buffer.h"

struct container {
    struct cursor file;
    struct frame_buffer *frames; /* What a live trace has in place of a file; otherwise NULL. */
    struct damage_list *damage;
    struct buffer index_storage;
    struct cursor index;          /* Failed if there is no usable index. */
    atomic_size_t *touched_bytes; /* Since pages were last given back; NULL if they cannot be. */
    bool complete;                /* What the end frame says, if there is one. */
};

typedef void frame_visitor(void *context, const struct frame *frame);

/* Reads the index, if it can. `bytes` must outlive the container. If they are a mapped file, their pages are
 * given back now and then. */
void container_open(struct container *container, const void *bytes, size_t size_bytes, bool is_mapped);
void container_open_live(struct container *container); /* Its frames can only be fetched. */
void container_close(struct container *container);

bool container_says_complete(const struct frame *end);

/* Visits the head of every frame that can be found: through the index, or else by a scan. The heads live as
 * long as the container. Call this once, before anything below. */
void container_list(struct container *container, frame_visitor *visit, void *context);

/* The whole frame at `offset`. False if it is not a sound one of that kind; the caller names the damage. */
bool container_fetch(const struct container *container, uint64_t offset, enum frame_kind kind,
                     struct frame *frame);

/* Tests every checksum, and that the index agrees with the frames. */
void container_check(const struct container *container);

#endif
