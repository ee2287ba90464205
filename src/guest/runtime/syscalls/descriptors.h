/* descriptors.h: what the runtime knows of the program's descriptors. The file behind one is looked up when
 * it first matters, and remembered until the descriptor is closed. So it does not matter how the program came
 * by it. */
#ifndef FURROW_GUEST_RUNTIME_SYSCALLS_DESCRIPTORS_H
#define FURROW_GUEST_RUNTIME_SYSCALLS_DESCRIPTORS_H

#include "guest/runtime/core/thread.h"

uint64_t descriptor_key(struct guest_thread *thread, uint32_t fd); /* As in file_key.h. */
void descriptors_forget(uint32_t first, uint32_t last);
void descriptors_note_unsharing(void); /* A thread has taken a table of descriptors for itself. */

#endif
