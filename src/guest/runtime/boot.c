/* boot.c: where threads start: those that the supervisor has pointed at the runtime, and the children that
 * they make. */
#include "guest/runtime/code/region.h"
#include "guest/runtime/core/alt_stack.h"
#include "guest/runtime/core/entry.h"
#include "guest/runtime/core/lock.h"
#include "guest/runtime/core/memory.h"
#include "guest/runtime/log/ring.h"
#include "guest/runtime/signals/action.h"
#include "guest/runtime/signals/mask.h"
#include "guest/runtime/syscalls/clone.h"
#include "guest/runtime/syscalls/views.h"
#include "guest/runtime/windows/awaited.h"
#include "guest/runtime/windows/hook.h"
#include "guest/runtime/windows/window.h"

static struct guest_process first_process;
static bool is_injected;

static struct guest_thread *find_thread(uint32_t slot_index)
{
    struct guest_thread *thread = threads;
    while (thread->slot_index != slot_index)
        thread = thread->next;
    return thread;
}

/* Every thread gets its state now, or the first ones could leave and take the runtime down before the last
 * has arrived. */
static bool boot_process(uint32_t own_index, uint32_t thread_count)
{
    for (uint32_t slot_index = 0; slot_index < thread_count; slot_index++)
        if (!thread_create(slot_index, &first_process))
            return false;
    actions_adopt(&first_process);
    /* The other slots may not have been filled in yet. */
    const struct thread_origin *origin = &thread_slot(find_thread(own_index))->origin;
    config = origin->config;
    if (origin->views_end)
        views_note_range(origin->views_start, origin->views_end);
    if (origin->previous_state)
        window_resume_process(&first_process, ((const struct guest_thread *)origin->previous_state)->process);
    else
        window_start_program(&first_process);
    return true;
}

/* Threads come here one at a time. The supervisor has made sure that the address space has room. */
struct guest_thread *boot_thread(uint32_t slot_index, int data_fd, int code_fd, uint32_t thread_count)
{
    bool is_first = !control;
    if (is_first) {
        LINUX(SYS_close, data_fd);
        LINUX(SYS_close, code_fd);
        memory_start();
        is_injected = control->is_injected;
    }
    if (is_injected ? is_first && !boot_process(slot_index, thread_count)
                    : !thread_create(slot_index, &first_process))
        __builtin_trap();
    space_lock(NULL);
    struct guest_thread *thread = find_thread(slot_index);
    space_unlock();
    return thread;
}

/* The supervisor died before it had aimed every thread here. */
static noreturn void turn_back(struct guest_thread *thread)
{
    struct thread_origin origin = thread_slot(thread)->origin;
    thread_unmap_slot(thread);
    resume_natively(&origin.registers, &origin.signal_mask);
}

/* A process that gives up root moves to a new runtime. The old one is still mapped. */
static void resume_moved_thread(struct guest_thread *thread, struct guest_thread *previous)
{
    window_resume_thread(thread, previous);
    calls_inherit(thread, previous);
    hooks_resume_thread(thread, previous);
    clone_resume_thread(thread, previous);
}

noreturn void thread_begin(struct guest_thread *thread)
{
    if (!is_injected)
        turn_back(thread);
    const struct thread_origin *origin = &thread_slot(thread)->origin;
    thread->registers = origin->registers;
    thread->fs_base = origin->fs_base;
    thread->gs_base = origin->gs_base;
    thread->ordered = origin->ordered;
    thread->process->space_limit_bytes = origin->space_limit_bytes;
    thread->process->data_limit_bytes = origin->data_limit_bytes;
    if (origin->ordered) /* It was attached. */
        regions_doubt_forks();
    if (origin->has_rseq)
        thread->process->has_rseq = true;
    mask_start(thread, origin->signal_mask);
    thread->broken_call = origin->broken_call;
    struct kernel_stack stack = {.flags = SS_DISABLE};
    LINUX(SYS_sigaltstack, NULL, &stack);
    alt_stack_put(thread, stack);
    thread_install(thread);
    if (origin->previous_state)
        resume_moved_thread(thread, (struct guest_thread *)origin->previous_state);
    ring_open_buffer(thread);
    thread_run(thread);
}

noreturn void child_begin(struct guest_thread *thread, uint64_t stack_pointer)
{
    clone_start_child(thread, stack_pointer);
    thread_run(thread);
}
