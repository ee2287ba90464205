/* native.c: lets a process go on natively, with no help from the supervisor.
 *
 * Running threads leave at their next safe point, and blocked ones as they wake. Until the last has left, the
 * program's handlers are reached through signal_forwarder, which serves both kinds of thread. The runtime
 * stays mapped. */
#include "guest/runtime/runtime.h"

#include <asm/prctl.h>

void native_request(struct thread *thread, enum native_cause cause)
{
    if (thread_slot(thread)->exit_reason != EXIT_REASON_NATIVE)
        channel_set_exit_reason(thread, EXIT_REASON_NATIVE, cause);
    thread_kick(thread, ATTENTION_LEAVE);
}

/* Processes that share their handlers leave together. The slot of one that has ended may be a stranger's by
 * now, so they are only made to look. */
static void start_leaving(struct process *process, bool was_asked)
{
    process->leaving = true;
    for (int number = 1; number <= LAST_SIGNAL; number++)
        if (action_has_handler(&process->handlers->actions[number]) || action_is_fatal_by_default(number))
            action_install(process, number);
    for (struct thread *other = threads; other; other = other->next) {
        if (other->process->handlers != process->handlers)
            continue;
        if (other->process != process && !was_asked)
            other->process->leaving_cause = NATIVE_SHARED_HANDLERS;
        other->process->leaving = true;
        thread_kick(other, other->process == process ? ATTENTION_LEAVE : ATTENTION_LOOK_UP);
    }
}

static bool all_have_left(void)
{
    for (const struct thread *thread = threads; thread; thread = thread->next)
        if (!thread->closed)
            return false;
    return true;
}

noreturn void native_leave(struct thread *thread)
{
    struct process *process = thread->process;
    signals_hold(thread);
    signals_deliver(thread);
    signals_block_all();
    mask_give_back(thread, FAULT_SIGNALS);
    native_request(thread, __atomic_exchange_n(&process->leaving_cause, NATIVE_ASKED, __ATOMIC_RELAXED));
    window_settle(thread);
    log_submit(thread);

    space_lock(thread);
    if (!process->leaving)
        start_leaving(process, thread_slot(thread)->exit_code == NATIVE_ASKED);
    if (--process->thread_count == 0)
        actions_hand_back(process);
    channel_close(thread);
    thread_unmap_slot(thread);
    if (all_have_left()) {
        memory_give_up_control(); /* The way to the rest of the family's shared memory. */
        code_unmap_arenas();
    }
    space_unlock();

    LINUX(SYS_sigaltstack, &thread->signal_stack, NULL);
    LINUX(SYS_arch_prctl, ARCH_SET_GS, thread->gs_base);
    struct thread_origin origin = {.registers = thread->registers,
                                   .signal_mask = thread->mask,
                                   .broken_call = thread->broken_call,
                                   .previous_state = (uint64_t)thread};
    LINUX(SYS_gettid, DEPARTURE_MARK, &origin);
    resume_natively(&thread->registers, &thread->mask);
}

/* Returns the program's handler if the signal has hit a native thread and has one. Otherwise it takes the
 * signal or leaves it to the kernel, and returns 0. */
uint64_t native_route_signal(int number, siginfo_t *info, struct kernel_ucontext *context)
{
    uint64_t base = 0;
    const struct process *process = NULL;
    LINUX(SYS_arch_prctl, ARCH_GET_GS, &base);
    for (struct thread *thread = threads; thread; thread = thread->next) {
        if ((uint64_t)thread == base) {
            signals_block_all();
            signal_arrive(number, info, context);
            return 0;
        }
        if (thread->process->leaving)
            process = thread->process;
    }
    if (!process)
        return 0;
    const struct kernel_sigaction *action = &process->handlers->actions[number];
    if (action_has_handler(action))
        return action->handler;
    LINUX(SYS_rt_sigaction, number, action, NULL, SIGNAL_SET_BYTES);
    signal_queue(NULL, info);
    return 0;
}

/* Lets the processor decide about an instruction that the decoder does not know, by running it natively with
 * the trap flag set. signal_arrive takes it from there. */
noreturn void native_probe(struct thread *thread)
{
    struct registers stepping = thread->registers;
    stepping.flags |= FLAG_TRAP;
    signals_hold(thread);
    thread->probing = true;
    resume_natively(&stepping, NULL);
}
