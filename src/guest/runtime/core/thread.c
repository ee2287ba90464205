/* thread.c: each thread's piece of the address space:
 *
 *     struct extras | signal stack | runtime stack | struct thread | struct thread_slot | ring of buffers
 *     <-------------------------- private ----------------------->   <--------- shared -------->  */
#include "guest/runtime/runtime.h"

#include <asm/prctl.h>
#include <linux/sched.h>

enum {
    PRIVATE_BYTES = THREAD_SLOT - EXTRAS_OFFSET,
    AREA_BYTES = PRIVATE_BYTES + SLOT_BYTES,
};

struct thread *threads;
static uint64_t span_bytes;

static uint64_t area_start(const struct thread *thread)
{
    return (uint64_t)thread + EXTRAS_OFFSET;
}

/* A process that only shared this address space leaves its threads behind when it ends. The supervisor hands
 * out a slot again once its thread has gone. A vfork parent frees its own child. */
static bool reap_previous_user(uint32_t slot_index, const struct process *process)
{
    for (struct thread *thread = threads; thread && !process->leaving; thread = thread->next) {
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

struct thread *thread_create(uint32_t slot_index, struct process *process)
{
    uint64_t depth = (uint64_t)(slot_index + 1) * AREA_BYTES, hint = (uint64_t)runtime_start - depth;
    long area = map_area(hint);
    if (!linux_failed(area) && (uint64_t)area != hint && reap_previous_user(slot_index, process)) {
        LINUX(SYS_munmap, area, AREA_BYTES);
        area = map_area(hint);
    }
    if (linux_failed(area))
        return NULL;
    struct thread *thread = (struct thread *)(area - EXTRAS_OFFSET);
    if (!memory_map_view(control, slot_file_offset(slot_index), SLOT_BYTES, (uint64_t)thread_slot(thread))) {
        LINUX(SYS_munmap, area, AREA_BYTES);
        return NULL;
    }
    if (process->locks_memory) {
        LINUX(SYS_munlock, area, sizeof(struct extras));
        LINUX(SYS_madvise, area, sizeof(struct extras), MADV_DONTNEED);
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
    thread->held = true;
    thread->signal_stack.flags = SS_DISABLE;
    thread->process = process;
    process->thread_count++;
    if (process->leaving)
        thread_kick(thread, ATTENTION_LEAVE);

    thread->next = threads;
    if (threads)
        threads->previous = thread;
    threads = thread;
    return thread;
}

void thread_unlink(struct thread *thread)
{
    if (thread->next)
        thread->next->previous = thread->previous;
    if (thread->previous)
        thread->previous->next = thread->next;
    else
        threads = thread->next;
}

void thread_destroy(struct thread *thread)
{
    thread_unlink(thread);
    LINUX(SYS_munmap, area_start(thread), thread->area_bytes);
}

void thread_unmap_slot(struct thread *thread)
{
    LINUX(SYS_munmap, thread_slot(thread), SLOT_BYTES);
    thread->area_bytes = PRIVATE_BYTES;
}

bool thread_overlaps(const struct thread *thread, uint64_t start, uint64_t end)
{
    return start < area_start(thread) + thread->area_bytes && end > area_start(thread);
}

uint64_t thread_span_bytes(void)
{
    return span_bytes;
}

void thread_kick(struct thread *thread, enum attention attention)
{
    if (thread->closed)
        return;
    thread_slot(thread)->attention |= attention;
    thread_slot(thread)->limit = 0;
}

struct kernel_stack thread_signal_stack(const struct thread *thread)
{
    return (struct kernel_stack){.start = area_start(thread) + sizeof(struct extras),
                                 .size = SIGNAL_STACK_BYTES};
}

void thread_install(struct thread *thread)
{
    struct kernel_stack stack = thread_signal_stack(thread);
    thread->tid = (int32_t)LINUX(SYS_gettid);
    LINUX(SYS_arch_prctl, ARCH_SET_GS, thread);
    LINUX(SYS_sigaltstack, &stack, NULL);
}

noreturn void thread_exit(struct thread *thread, uint64_t status)
{
    signals_block_all();
    mask_give_back(thread, FAULT_SIGNALS);
    space_lock(thread);
    /* A vfork parent frees its child's area. While threads leave, signal handlers read the list unlocked. */
    bool keep_area = thread->is_borrower || thread->process->leaving;
    if (--thread->process->thread_count == 0 && thread->process->leaving)
        actions_hand_back(thread->process);
    if (!keep_area)
        thread_unlink(thread);
    channel_close(thread);
    space_unlock();
    unmap_and_exit(area_start(thread), keep_area ? 0 : AREA_BYTES, status);
}
