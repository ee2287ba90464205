/* descriptors.h: what the runtime knows of the program's descriptors. The file behind one is looked up when
 * it first matters, and remembered until the descriptor is closed. So it does not matter how the program came
 * by it. */
#ifndef FURROW_GUEST_RUNTIME_SYSCALLS_DESCRIPTORS_H
#define FURROW_GUEST_RUNTIME_SYSCALLS_DESCRIPTORS_H

#include "guest/runtime/core/thread.h"

enum descriptor_kind {
    DESCRIPTOR_OTHER, /* A socket or a file of /proc; or it would cost too much to find out. */
    DESCRIPTOR_FILE,
    DESCRIPTOR_PIPE, /* Or an eventfd, a timerfd or the like: a read takes what is there. */
    DESCRIPTOR_DEVICE,
};

enum descriptor_kind descriptor_kind(struct guest_thread *thread, uint32_t fd);
uint64_t descriptor_key(struct guest_thread *thread, uint32_t fd); /* As in file_key.h. */
void descriptors_forget(uint32_t first, uint32_t last);
void descriptors_note_unsharing(void); /* A thread has taken a table of descriptors for itself. */

#endif
