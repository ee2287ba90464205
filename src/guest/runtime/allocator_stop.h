/* allocator_stop.h: the stops at an allocator's start and return are by far the most frequent. They change
 * neither mode nor buffer, so they leave out most of what dispatch.c does: r11 stays spilled, and whatever
 * needs attention waits for the next safe point. */
#ifndef FURROW_GUEST_RUNTIME_ALLOCATOR_STOP_H
#define FURROW_GUEST_RUNTIME_ALLOCATOR_STOP_H

#include "guest/runtime/code/restore.h"
#include "guest/runtime/core/entry.h"
#include "guest/runtime/log/ring.h"
#include "guest/runtime/windows/heap.h"

static inline bool allocator_stop_has_room(struct guest_thread *thread)
{
    restore_cursor(thread, thread->registers.general[REGISTER_R11]);
    return !ring_buffer_is_full(thread);
}

static inline void allocator_stop_resume(struct guest_thread *thread, uint64_t code)
{
    thread->resume = code;
    log_publish(thread);
    if (logs_instructions(thread)) {
        thread->registers.general[REGISTER_R11] = (uint64_t)log_cursor(thread);
        ring_rearm(thread);
    }
}

static inline bool allocator_stop_leave(struct guest_thread *thread)
{
    const struct awaited_call *call = &thread->noted_call;
    if (!call->slot || call->kind != HOOK_HEAP || call->return_pc != thread->registers.pc ||
        !allocator_stop_has_room(thread))
        return false;
    heap_leave(thread, call);
    awaited_drop_noted(thread);
    thread->registers.general[REGISTER_R10] = thread->registers.pc;
    allocator_stop_resume(thread, (uint64_t)enter_table);
    return true;
}

/* What one allocator calls of another is not logged. */
static inline bool allocator_stop_enter(struct guest_thread *thread, const struct stop *stop)
{
    const struct hook *hook = (const struct hook *)(stop + 1);
    const struct awaited_call *outer = &thread->noted_call;
    if (stop->reason != STOP_HOOK || hook->kind != HOOK_HEAP || hook->detail > HEAP_FREE)
        return false;
    if (outer->slot && outer->kind == HOOK_HEAP && awaited_is_running(thread, outer)) {
        thread->resume = (uint64_t)(hook + 1);
        return true;
    }
    if (thread->awaited_return || !allocator_stop_has_room(thread))
        return false;
    thread->registers.pc = stop_block_map(stop)->pc;
    heap_enter(thread, hook);
    allocator_stop_resume(thread, (uint64_t)(hook + 1));
    return true;
}

/* False, with nothing done, if it is another stop or needs more. Otherwise the thread can resume. */
static inline bool allocator_stop_try(struct guest_thread *thread, const struct stop *stop)
{
    return (uintptr_t)stop == AWAITED_RETURN
               ? allocator_stop_leave(thread)
               : (uintptr_t)stop > AWAITED_RETURN && allocator_stop_enter(thread, stop);
}

#endif
