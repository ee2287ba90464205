#include "guest/runtime/native.h"
#include "guest/runtime/code/arena.h"
#include "guest/runtime/core/alt_stack.h"
#include "guest/runtime/core/assertion.h"
#include "guest/runtime/core/channel.h"
#include "guest/runtime/core/entry.h"
#include "guest/runtime/core/lock.h"
#include "guest/runtime/core/memory.h"
#include "guest/runtime/log/ring.h"
#include "guest/runtime/signals/action.h"
#include "guest/runtime/signals/delivery.h"
#include "guest/runtime/signals/mask.h"
#include "guest/runtime/windows/window.h"

#include <asm/prctl.h>

/* Processes that share their handlers leave together. The slot of one that has ended may have been reused by
 * now, so their threads are only sent back through the runtime, which then finds `leaving` set. */
static void start_leaving(struct guest_process *process, bool was_asked)
{
    process->leaving = true;
    actions_start_forwarding(process);
    for (struct guest_thread *other = threads; other; other = other->next) {
        if (!actions_are_shared(other->process, process))
            continue;
        if (other->process != process && !was_asked)
            other->process->leaving_cause = NATIVE_SHARED_HANDLERS;
        other->process->leaving = true;
        thread_request_attention(other, other->process == process ? ATTENTION_LEAVE : ATTENTION_LOOK_UP);
    }
}

static bool all_have_left(void)
{
    for (const struct guest_thread *thread = threads; thread; thread = thread->next)
        if (!thread->closed)
            return false;
    return true;
}

noreturn void native_leave(struct guest_thread *thread)
{
    struct guest_process *process = thread->process;
    signals_hold(thread);
    signals_deliver(thread);
    signals_block_all();
    mask_give_back(thread, FAULT_SIGNALS);
    channel_request_native(thread,
                           __atomic_exchange_n(&process->leaving_cause, NATIVE_ASKED, __ATOMIC_RELAXED));
    window_settle(thread);
    ring_submit_buffer(thread);

    space_lock(thread);
    if (!process->leaving)
        start_leaving(process, thread_slot(thread)->exit_code == NATIVE_ASKED);
    ASSERT(process->thread_count > 0);
    if (--process->thread_count == 0)
        actions_hand_back(process);
    channel_close(thread);
    thread_unmap_slot(thread);
    if (all_have_left()) {
        memory_give_up_control(); /* The way to the rest of the family's shared memory. */
        arenas_unmap();
    }
    space_unlock();

    struct kernel_stack stack = alt_stack_get(thread);
    LINUX(SYS_sigaltstack, &stack, NULL);
    LINUX(SYS_arch_prctl, ARCH_SET_GS, thread->gs_base);
    struct thread_origin origin = {.registers = thread->registers,
                                   .signal_mask = mask_get(thread),
                                   .broken_call = thread->broken_call,
                                   .previous_state = (uint64_t)thread};
    LINUX(SYS_gettid, DEPARTURE_MARK, &origin);
    resume_natively(&thread->registers, &origin.signal_mask);
}

/* Returns the program's handler if the signal has hit a native thread and has one. Otherwise it takes the
 * signal or leaves it to the kernel, and returns 0. */
uint64_t native_route_signal(int number, siginfo_t *info, struct kernel_ucontext *context)
{
    if (thread_find_self()) {
        signals_block_all();
        signal_arrive(number, info, context);
        return 0;
    }
    const struct guest_process *process = NULL;
    for (const struct guest_thread *thread = threads; thread; thread = thread->next)
        if (thread->process->leaving)
            process = thread->process;
    if (!process)
        return 0;
    const struct kernel_sigaction *action = action_get(process, number);
    if (action_has_handler(action))
        return action->handler;
    LINUX(SYS_rt_sigaction, number, action, NULL, SIGNAL_SET_BYTES);
    signal_queue(NULL, info);
    return 0;
}
