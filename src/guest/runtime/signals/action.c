/* action.c: the program's handlers and signal stack, which the kernel does not get to see.
 *
 * The runtime catches every signal that the program handles, and every one that would kill it, so that the
 * trace is whole and says how it ended. */
#include "guest/runtime/runtime.h"

#include <linux/sched.h>

enum { KERNEL_MINSIGSTKSZ = 2048, KERNEL_SA_EXPOSE_TAGBITS = 0x800 };

#define KNOWN_FLAGS                                                                                          \
    (SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER | SA_RESETHAND |        \
     KERNEL_SA_RESTORER | KERNEL_SA_EXPOSE_TAGBITS)

bool action_has_handler(const struct kernel_sigaction *action)
{
    return action->handler != (uint64_t)SIG_DFL && action->handler != (uint64_t)SIG_IGN;
}

bool action_is_fatal_by_default(int number)
{
    uint64_t harmless = signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) |
                        signal_bit(SIGWINCH) | signal_bit(SIGSTOP) | signal_bit(SIGTSTP) |
                        signal_bit(SIGTTIN) | signal_bit(SIGTTOU);
    return !(harmless & signal_bit(number));
}

static bool is_catchable(uint64_t number)
{
    return number >= 1 && number <= LAST_SIGNAL && number != SIGKILL && number != SIGSTOP;
}

/* The processor raises these whether or not they are ignored. */
static bool is_ignored_fault(const struct process *process, int number)
{
    return process->handlers->actions[number].handler == (uint64_t)SIG_IGN &&
           (FAULT_SIGNALS & signal_bit(number));
}

static void set_real(int number, const struct kernel_sigaction *action)
{
    LINUX(SYS_rt_sigaction, number, action, NULL, SIGNAL_SET_BYTES);
}

/* Until the last thread has left, some may have the signal of a fault open that the program blocks. */
void action_install(const struct process *process, int number)
{
    struct kernel_sigaction action = process->handlers->actions[number];
    bool handled = action_has_handler(&action);
    bool fatal = action.handler == (uint64_t)SIG_DFL && action_is_fatal_by_default(number) &&
                 !((process->is_init ? ~FAULT_SIGNALS : process->handlers->uncaught) & signal_bit(number));
    if (!is_catchable((uint64_t)number))
        return;
    process->handlers->ignored_faults = (process->handlers->ignored_faults & ~signal_bit(number)) |
                                        (is_ignored_fault(process, number) ? signal_bit(number) : 0);
    if (process->leaving && handled) {
        action.handler = (uint64_t)signal_forwarder;
        action.flags |= SA_SIGINFO;
    } else if (process->leaving ? fatal && (FAULT_SIGNALS & signal_bit(number))
                                : handled || fatal || is_ignored_fault(process, number)) {
        uint64_t kept = handled ? action.flags & (SA_NOCLDSTOP | SA_NOCLDWAIT | SA_RESTART) : SA_RESTART;
        action = (struct kernel_sigaction){.handler =
                                               (uint64_t)(process->leaving ? signal_forwarder : signal_entry),
                                           .flags = kept | SA_SIGINFO | SA_ONSTACK | KERNEL_SA_RESTORER,
                                           .restorer = (uint64_t)signal_restorer,
                                           .mask = UINT64_MAX};
    }
    set_real(number, &action);
}

void actions_adopt(struct process *process)
{
    process->handlers = &process->own_handlers;
    process->is_referenced = true; /* It is a variable of the runtime. */
    process->is_init = LINUX(SYS_getpid) == 1;
    for (int number = 1; number <= LAST_SIGNAL; number++) {
        LINUX(SYS_rt_sigaction, number, NULL, &process->handlers->actions[number], SIGNAL_SET_BYTES);
        /* Setting an action that ignores a signal would discard a pending one. */
        if (action_has_handler(&process->handlers->actions[number]) || action_is_fatal_by_default(number))
            action_install(process, number);
    }
}

/* For a child in its parent's address space. */
void actions_inherit(struct process *child, const struct process *parent, uint64_t clone_flags)
{
    child->own_handlers = *parent->handlers;
    child->handlers = clone_flags & CLONE_SIGHAND ? parent->handlers : &child->own_handlers;
}

/* Catching a signal that the kernel would drop would interrupt the program's calls. */
void actions_set_init(struct process *process, bool is_init)
{
    if (process->is_init == is_init)
        return;
    process->is_init = is_init;
    for (int number = 1; number <= LAST_SIGNAL; number++)
        if (action_is_fatal_by_default(number))
            action_install(process, number);
}

void actions_hand_back(const struct process *process)
{
    for (const struct thread *other = threads; other; other = other->next)
        if (!other->closed && other->process != process && other->process->handlers == process->handlers &&
            !other->process->halting && !other->is_spawning)
            return;
    for (int number = 1; number <= LAST_SIGNAL; number++) {
        struct kernel_sigaction real = {0};
        if (!action_has_handler(&process->handlers->actions[number]) && !(FAULT_SIGNALS & signal_bit(number)))
            continue;
        LINUX(SYS_rt_sigaction, number, NULL, &real, SIGNAL_SET_BYTES);
        if (real.handler == (uint64_t)signal_forwarder)
            set_real(number, &process->handlers->actions[number]);
    }
}

/* An ignored signal stays ignored across an exec, and a caught one does not. */
void actions_prepare_exec(const struct process *process)
{
    for (int number = 1; number <= LAST_SIGNAL; number++)
        if (is_ignored_fault(process, number))
            set_real(number, &process->handlers->actions[number]);
}

void actions_after_failed_exec(const struct process *process)
{
    for (int number = 1; number <= LAST_SIGNAL; number++)
        if (is_ignored_fault(process, number))
            action_install(process, number);
}

long call_sigaction(struct thread *thread)
{
    uint64_t number = (uint32_t)syscall_argument(thread, 0);
    const void *new_address = (const void *)syscall_argument(thread, 1);
    void *old_address = (void *)syscall_argument(thread, 2);
    struct kernel_sigaction new, old;
    if (syscall_argument(thread, 3) != SIGNAL_SET_BYTES)
        return -EINVAL;
    signals_hold(thread);
    if (new_address && copy_guest(&new, new_address, sizeof new))
        return -EFAULT;
    if (number < 1 || number > LAST_SIGNAL || (new_address && !is_catchable(number)))
        return -EINVAL;

    space_lock(thread);
    old = thread->process->handlers->actions[number];
    if (new_address) {
        new.flags &= KNOWN_FLAGS;
        new.mask &= ~(signal_bit(SIGKILL) | signal_bit(SIGSTOP));
        thread->process->handlers->actions[number] = new;
        if (is_ignored_fault(thread->process, (int)number)) { /* Pending ones go. */
            set_real((int)number, &new);
            mask_discard(thread, (int)number);
        }
        action_install(thread->process, (int)number);
    }
    space_unlock();
    return old_address && copy_guest(old_address, &old, sizeof old) ? -EFAULT : 0;
}

bool signal_stack_holds(const struct thread *thread, uint64_t stack_pointer)
{
    const struct kernel_stack *stack = &thread->signal_stack;
    return !(stack->flags & KERNEL_SS_AUTODISARM) && stack_pointer > stack->start &&
           stack_pointer - stack->start <= stack->size;
}

long signal_stack_set(struct thread *thread, struct kernel_stack stack)
{
    uint32_t mode = stack.flags & ~KERNEL_SS_AUTODISARM;
    if (signal_stack_holds(thread, thread->registers.general[REGISTER_RSP]))
        return -EPERM;
    if (mode != 0 && mode != SS_DISABLE && mode != SS_ONSTACK)
        return -EINVAL;
    if (mode == SS_DISABLE)
        stack.start = stack.size = 0;
    else if (stack.size < KERNEL_MINSIGSTKSZ)
        return -ENOMEM;
    thread->signal_stack = stack;
    return 0;
}

long call_sigaltstack(struct thread *thread)
{
    const void *new_address = (const void *)syscall_argument(thread, 0);
    void *old_address = (void *)syscall_argument(thread, 1);
    struct kernel_stack new, old = thread->signal_stack;
    bool on_it = signal_stack_holds(thread, thread->registers.general[REGISTER_RSP]);
    old.flags = (old.flags & KERNEL_SS_AUTODISARM) | (!old.size ? SS_DISABLE : on_it ? SS_ONSTACK : 0);
    signals_hold(thread);
    if (new_address && copy_guest(&new, new_address, sizeof new))
        return -EFAULT;
    long result = new_address ? signal_stack_set(thread, new) : 0;
    return result == 0 && old_address && copy_guest(old_address, &old, sizeof old) ? -EFAULT : result;
}
