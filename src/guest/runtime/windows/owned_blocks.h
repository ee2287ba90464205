/* owned_blocks.h: the live blocks of each heap that mi_heap_new has made, since mi_heap_destroy frees them
 * all without naming them. While there is no such heap, none of this takes the lock. */
#ifndef FURROW_GUEST_RUNTIME_WINDOWS_OWNED_BLOCKS_H
#define FURROW_GUEST_RUNTIME_WINDOWS_OWNED_BLOCKS_H

#include "guest/runtime/core/thread.h"

bool owned_blocks_have_heaps(void);
void owned_blocks_add_heap(struct guest_thread *thread, uint64_t heap);
void owned_blocks_end_heap(struct guest_thread *thread, uint64_t heap); /* Forgets its blocks too. */
void owned_blocks_set_default(struct guest_thread *thread, uint64_t heap);

/* The first is for the start of an allocation from that heap, or for 0 from the thread's default. The second
 * is for its result. */
void owned_blocks_enter(struct guest_thread *thread, uint64_t heap);
void owned_blocks_add(struct guest_thread *thread, uint64_t address);

void owned_blocks_remove(struct guest_thread *thread, uint64_t address);
/* Removes and returns the heap's oldest block, or 0. */
uint64_t owned_blocks_take_any(struct guest_thread *thread, uint64_t heap);

#endif
