/* memory.h: the runtime's own memory.
 *
 * All of it lies around the runtime's image, far from where the kernel puts the program's mappings, so the
 * program gets the addresses that it would get natively. Threads go below the image, the rest above. */
#ifndef FURROW_GUEST_RUNTIME_CORE_MEMORY_H
#define FURROW_GUEST_RUNTIME_CORE_MEMORY_H

#include "guest/abi/linux.h"
#include "guest/abi/protocol.h"

extern struct control_block *control;

void memory_start(void);
void memory_give_up_control(void);
void *memory_allocate(size_t size); /* Zeroed, and never freed; NULL on failure. */
/* Likewise, and it starts with a huge page if the kernel grants one. */
void *memory_allocate_huge(size_t size);
/* Allocates a shared file's pages from the offset `done` up to `wanted`. `start` is aligned to a huge page.
 */
void memory_populate(uint8_t *start, size_t done, size_t wanted);
/* Maps another part of the file that is mapped from its start at `anchor`, over what is at `address`. */
bool memory_map_view(const void *anchor, uint64_t offset, size_t size, uint64_t address);

/* These two cover the image and what has been allocated. */
bool memory_overlaps(uint64_t start, uint64_t end);
uint64_t memory_own_bytes(void);

#endif
