/* views.h: tells the supervisor of the system calls that change the program's views of shared memory. */
#ifndef FURROW_GUEST_RUNTIME_SYSCALLS_VIEWS_H
#define FURROW_GUEST_RUNTIME_SYSCALLS_VIEWS_H

#include "guest/runtime/core/thread.h"

void views_note_range(uint64_t start, uint64_t end); /* It may hold views. With the lock, or while booting. */
void views_before_syscall(struct guest_thread *thread, uint32_t number);
void views_after_syscall(struct guest_thread *thread, uint32_t number, long result);

#endif
