#include "guest/runtime/core/thread.h"
#include "guest/runtime/core/assertion.h"
#include "guest/runtime/core/entry.h"
#include "guest/runtime/core/lock.h"
#include "guest/runtime/core/memory.h"

#include <asm/prctl.h>
#include <linux/sched.h>

enum {
    PRIVATE_BYTES = THREAD_SLOT - ARRAYS_OFFSET,
    AREA_BYTES = PRIVATE_BYTES + SLOT_BYTES,
    AREA_STRIDE = (AREA_BYTES + HUGE_PAGE_BYTES - 1) & -HUGE_PAGE_BYTES,
};

_Static_assert(ARRAYS_OFFSET % PAGE_BYTES == 0, "a thread starts a page");
_Static_assert(sizeof(struct guest_thread) <= THREAD_SLOT, "a thread outgrew its page");
_Static_assert(ARRAYS_OFFSET + (int)offsetof(struct thread_arrays, frames) == THREAD_FRAMES, "abi.h");
_Static_assert(ARRAYS_OFFSET + (int)offsetof(struct thread_arrays, passes) == THREAD_PASSES, "abi.h");
_Static_assert(THREAD_SLOT + offsetof(struct thread_slot, published) == THREAD_PUBLISHED, "abi.h");
_Static_assert(THREAD_SLOT + offsetof(struct thread_slot, limit) == THREAD_LIMIT, "abi.h");
_Static_assert(offsetof(struct guest_thread, table) == THREAD_TABLE, "abi.h");
_Static_assert(offsetof(struct guest_thread, self) == THREAD_SELF, "abi.h");
_Static_assert(offsetof(struct guest_thread, pending_count) == THREAD_PENDING, "abi.h");
_Static_assert(offsetof(struct guest_thread, registers.pc) == THREAD_PC, "abi.h");
_Static_assert(offsetof(struct guest_thread, enter_stale) == THREAD_ENTER_STALE, "abi.h");
_Static_assert(offsetof(struct guest_thread, refuses_call) == THREAD_REFUSES_CALL, "abi.h");
_Static_assert(offsetof(struct guest_thread, staging) == THREAD_STAGING, "abi.h");
_Static_assert(offsetof(struct guest_thread, noted_call) == THREAD_NOTED_CALL, "abi.h");
_Static_assert(offsetof(struct guest_thread, latest_free) == THREAD_LATEST_FREE, "abi.h");
_Static_assert(offsetof(struct guest_thread, heap_is_plain) == THREAD_HEAP_IS_PLAIN, "abi.h");

struct guest_thread *threads;
static uint64_t span_bytes; /* How far below the runtime threads have been put. */

static uint64_t area_start(const struct guest_thread *thread)
{
    return (uint64_t)thread + ARRAYS_OFFSET;
}

/* A process that only shared this address space leaves its threads behind when it ends. The supervisor hands
 * out a slot again once its thread has gone. A vfork parent frees its own child. */
static bool reap_previous_user(uint32_t slot_index, const struct guest_process *process)
{
    for (struct guest_thread *thread = threads; thread && !process->leaving; thread = thread->next) {
        if (thread->slot_index == slot_index && !thread->closed && !(thread->clone_flags & CLONE_VFORK)) {
            process_discard(thread->process);
            thread_destroy(thread);
            return true;
        }
    }
    return false;
}

static long map_area(uint64_t hint)
{
    return LINUX(SYS_mmap, hint, AREA_BYTES, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

struct guest_thread *thread_create(uint32_t slot_index, struct guest_process *process)
{
    uint64_t depth = (uint64_t)slot_index * AREA_STRIDE + AREA_BYTES, hint = (uint64_t)runtime_start - depth;
    long area = map_area(hint);
    if (!linux_failed(area) && (uint64_t)area != hint && reap_previous_user(slot_index, process)) {
        LINUX(SYS_munmap, area, AREA_BYTES);
        area = map_area(hint);
    }
    if (linux_failed(area))
        return NULL;
    struct guest_thread *thread = (struct guest_thread *)(area - ARRAYS_OFFSET);
    if (!memory_map_view(control, slot_file_offset(slot_index), SLOT_BYTES, (uint64_t)thread_slot(thread))) {
        LINUX(SYS_munmap, area, AREA_BYTES);
        return NULL;
    }
    if (process->locks_memory) {
        LINUX(SYS_munlock, area, sizeof(struct thread_arrays));
        LINUX(SYS_madvise, area, sizeof(struct thread_arrays), MADV_DONTNEED);
    }
    span_bytes = depth > span_bytes ? depth : span_bytes;
    thread->enter_stop = (uint64_t)enter_stop;
    thread->enter_miss = (uint64_t)enter_miss;
    thread->enter_stale = (uint64_t)enter_stale;
    thread->enter_return = (uint64_t)enter_return;
    thread->self = thread;
    thread->stack = (uint64_t)thread;
    thread->slot_index = slot_index;
    thread->area_bytes = AREA_BYTES;
    thread->process = process;
    process->thread_count++;
    if (process->leaving)
        thread_request_attention(thread, ATTENTION_LEAVE);

    thread->next = threads;
    if (threads)
        threads->previous = thread;
    threads = thread;
    return thread;
}

void thread_unlink(struct guest_thread *thread)
{
    ASSERT(space_is_locked());
    if (thread->next)
        thread->next->previous = thread->previous;
    if (thread->previous)
        thread->previous->next = thread->next;
    else
        threads = thread->next;
}

void thread_destroy(struct guest_thread *thread)
{
    thread_unlink(thread);
    LINUX(SYS_munmap, area_start(thread), thread->area_bytes);
}

void thread_unmap_slot(struct guest_thread *thread)
{
    LINUX(SYS_munmap, thread_slot(thread), SLOT_BYTES);
    thread->area_bytes = PRIVATE_BYTES;
}

bool threads_overlap(uint64_t start, uint64_t end)
{
    ASSERT(space_is_locked());
    if (start >= (uint64_t)runtime_start || end <= (uint64_t)runtime_start - span_bytes)
        return false;
    for (const struct guest_thread *thread = threads; thread; thread = thread->next)
        if (start < area_start(thread) + thread->area_bytes && end > area_start(thread))
            return true;
    return false;
}

uint64_t threads_own_bytes(void)
{
    uint64_t size_bytes = 0;
    for (const struct guest_thread *thread = threads; thread; thread = thread->next)
        size_bytes += thread->area_bytes;
    return size_bytes;
}

bool thread_is_vfork_child(const struct guest_thread *thread)
{
    return (thread->clone_flags & CLONE_VM) && (thread->clone_flags & CLONE_VFORK);
}

void thread_request_attention(struct guest_thread *thread, enum attention attention)
{
    if (thread->closed)
        return;
    thread_slot(thread)->attention |= attention;
    thread_slot(thread)->limit = 0;
}

struct kernel_stack thread_signal_stack(const struct guest_thread *thread)
{
    return (struct kernel_stack){.start = area_start(thread) + sizeof(struct thread_arrays),
                                 .size = SIGNAL_STACK_BYTES};
}

void thread_install(struct guest_thread *thread)
{
    struct kernel_stack stack = thread_signal_stack(thread);
    thread->tid = (int32_t)LINUX(SYS_gettid);
    LINUX(SYS_arch_prctl, ARCH_SET_GS, thread);
    LINUX(SYS_sigaltstack, &stack, NULL);
}

struct guest_thread *thread_find_self(void)
{
    uint64_t base = 0;
    LINUX(SYS_arch_prctl, ARCH_GET_GS, &base);
    struct guest_thread *thread = threads;
    while (thread && (uint64_t)thread != base)
        thread = thread->next;
    return thread;
}

noreturn void thread_exit(struct guest_thread *thread, bool keeps_area, uint64_t status)
{
    unmap_and_exit(area_start(thread), keeps_area ? 0 : AREA_BYTES, status);
}
