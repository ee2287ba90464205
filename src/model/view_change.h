/* view_change.h: how the memory that processes share comes and goes. A *view* is a mapping that shows part of
 * a shared *object*: a file, a System V segment, or anonymous memory that a fork passes on.
 *
 * The guest runtime includes this file, so it needs no C library. */
#ifndef FURROW_MODEL_VIEW_CHANGE_H
#define FURROW_MODEL_VIEW_CHANGE_H

#include "model/event.h"

#include <stdbool.h>

/* "The range" is `size` bytes at `address`. */
enum view_change_kind {
    VIEW_MAP,      /* The range shows `object`, from `offset` on. */
    VIEW_UNMAP,    /* The range shows no shared object. */
    VIEW_COPY,     /* The range shows what the address `offset` does, if anything, and what follows that. */
    VIEW_SHIFT,    /* The range shows the object that it did, but from `offset` on. */
    VIEW_DETACH,   /* The views end of the object whose first byte was mapped at `address`. */
    VIEW_WITHHOLD, /* A fork does not pass the range on. */
    VIEW_PASS_ON,  /* It does again. */
    VIEW_FORK,     /* The image starts, with a copy of its parent's views. */
    VIEW_BORROW,   /* It starts in its parent's address space, while its creator waits. */
    VIEW_JOIN,     /* It starts in its parent's address space, and both run. */
    VIEW_CHANGE_KINDS,
};

/* Devices that the kernel does not have. The inode of a segment is its id. */
#define DEVICE_ANONYMOUS UINT64_MAX
#define DEVICE_SEGMENTS (UINT64_MAX - 1)

/* Two are one object if device and inode are equal, unless they have different births. */
struct object_identity {
    uint64_t device, inode;
    uint64_t birth_ns; /* When the file was made, or 0 if that is not known. */
};

struct view_change {
    uint32_t image;
    uint32_t kind; /* enum view_change_kind */
    uint64_t ticks;
    uint64_t address, size, offset;
    struct object_identity object;
    uint32_t is_writable; /* 1 if it was mapped so. */
};

enum { MAX_VIEW_CHANGES = 2 }; /* That one system call makes. */

/* How a process starts whose EVENT_SPAWN has those flags. */
static inline enum view_change_kind view_change_of_clone(uint64_t flags)
{
    return !(flags & SPAWN_SHARES_MEMORY) ? VIEW_FORK : flags & SPAWN_CREATOR_WAITS ? VIEW_BORROW : VIEW_JOIN;
}

#endif
