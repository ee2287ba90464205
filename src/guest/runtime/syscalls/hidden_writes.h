/* hidden_writes.h: logs where a system call wrote, if its arguments only point to that. */
#ifndef FURROW_GUEST_RUNTIME_SYSCALLS_HIDDEN_WRITES_H
#define FURROW_GUEST_RUNTIME_SYSCALLS_HIDDEN_WRITES_H

#include "arch/x86_64/kernel_writes.h"
#include "guest/runtime/runtime.h"

#pragma GCC visibility push(hidden)

/* The caller's, from before the call until after it. */
struct call_buffers {
    bool are_logged;
    struct system_call call;
    struct address_rooms rooms;
};

void buffers_before_syscall(struct thread *thread, struct call_buffers *buffers);
void buffers_after_syscall(struct thread *thread, struct call_buffers *buffers, long result);

#pragma GCC visibility pop

#endif
