/* heap.h: logs allocations and releases, in the gaps too, since a window needs the blocks that live in it. */
#ifndef FURROW_GUEST_RUNTIME_WINDOWS_HEAP_H
#define FURROW_GUEST_RUNTIME_WINDOWS_HEAP_H

#include "guest/runtime/windows/awaited.h"

/* At an allocator's first instruction, and at its return. */
/* False if the thread must come to the hook again, since there is more to log. */
bool heap_enter(struct guest_thread *thread, const struct hook *hook);
void heap_leave(struct guest_thread *thread, const struct awaited_call *call);

void heap_prepare_to_resume(struct guest_thread *thread); /* Sets THREAD_HEAP_IS_PLAIN. */
void heap_keep_logged(struct guest_thread *thread); /* Something may refer to the blocks that live now. */
void heap_before_syscall(struct guest_thread *thread, uint32_t number);
void heap_after_syscall(struct guest_thread *thread, uint32_t number, long result);

#endif
