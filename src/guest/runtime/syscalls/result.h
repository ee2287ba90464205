/* result.h: what the handler of a system call returns if it does not pass the call to the kernel. */
#ifndef FURROW_GUEST_RUNTIME_SYSCALLS_RESULT_H
#define FURROW_GUEST_RUNTIME_SYSCALLS_RESULT_H

#include "guest/runtime/core/channel.h"
#include "guest/runtime/core/entry.h"

static inline struct call_result syscall_done(long value)
{
    return (struct call_result){value, CALL_DONE};
}

/* The thread sees to whatever needs its attention, and comes to the call again. */
static inline struct call_result syscall_postpone(const struct guest_thread *thread)
{
    return (struct call_result){(long)thread->registers.general[REGISTER_RAX], CALL_NOT_STARTED};
}

/* The process goes on natively from before the call. */
static inline struct call_result syscall_decline(struct guest_thread *thread, enum native_cause cause)
{
    channel_request_native(thread, cause);
    return syscall_postpone(thread);
}

#endif
