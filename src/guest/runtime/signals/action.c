#include "guest/runtime/signals/action.h"
#include "guest/runtime/core/assertion.h"
#include "guest/runtime/core/entry.h"
#include "guest/runtime/core/lock.h"
#include "guest/runtime/signals/access.h"
#include "guest/runtime/signals/halt.h"
#include "guest/runtime/signals/mask.h"

#include <linux/sched.h>

enum { KERNEL_SA_EXPOSE_TAGBITS = 0x800 };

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

static struct action_table *table_of(const struct guest_process *process)
{
    return actions_of(process)->table;
}

static bool is_catchable(uint64_t number)
{
    return number >= 1 && number <= LAST_SIGNAL && number != SIGKILL && number != SIGSTOP;
}

/* The processor raises these whether or not they are ignored. */
static bool is_ignored_fault(const struct guest_process *process, int number)
{
    return table_of(process)->actions[number].handler == (uint64_t)SIG_IGN &&
           (FAULT_SIGNALS & signal_bit(number));
}

static void set_real(int number, const struct kernel_sigaction *action)
{
    LINUX(SYS_rt_sigaction, number, action, NULL, SIGNAL_SET_BYTES);
}

/* Until the last thread has left, some may have the signal of a fault open that the program blocks. */
static void action_install(const struct guest_process *process, int number)
{
    struct kernel_sigaction action = table_of(process)->actions[number];
    bool handled = action_has_handler(&action);
    bool fatal = action.handler == (uint64_t)SIG_DFL && action_is_fatal_by_default(number) &&
                 !((process->is_init ? ~FAULT_SIGNALS : table_of(process)->uncaught) & signal_bit(number));
    if (!is_catchable((uint64_t)number))
        return;
    table_of(process)->ignored_faults = (table_of(process)->ignored_faults & ~signal_bit(number)) |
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

bool actions_are_shared(const struct guest_process *process, const struct guest_process *other)
{
    return table_of(process) == table_of(other);
}

struct kernel_sigaction action_take(struct guest_thread *thread, int number, bool blocked)
{
    space_lock(thread);
    struct kernel_sigaction *stored = &table_of(thread->process)->actions[number], action = *stored;
    if (!blocked && action_has_handler(&action) && (action.flags & SA_RESETHAND)) {
        stored->handler = (uint64_t)SIG_DFL;
        action_install(thread->process, number);
    }
    space_unlock();
    return action;
}

void action_leave_to_kernel(const struct guest_process *process, int number)
{
    ASSERT(space_is_locked());
    table_of(process)->uncaught |= signal_bit(number);
    action_install(process, number);
}

void actions_start_forwarding(const struct guest_process *process)
{
    ASSERT(space_is_locked());
    for (int number = 1; number <= LAST_SIGNAL; number++)
        if (action_has_handler(action_get(process, number)) || action_is_fatal_by_default(number))
            action_install(process, number);
}

void actions_clear_handlers(struct guest_process *process)
{
    for (int number = 1; number <= LAST_SIGNAL; number++) {
        uint64_t handler = table_of(process)->actions[number].handler;
        table_of(process)->actions[number] =
            (struct kernel_sigaction){.handler = handler == (uint64_t)SIG_IGN};
        action_install(process, number);
    }
}

void actions_adopt(struct guest_process *process)
{
    actions_of(process)->table = &actions_of(process)->own_table;
    process->is_referenced = true; /* It is a variable of the runtime. */
    process->is_init = LINUX(SYS_getpid) == 1;
    for (int number = 1; number <= LAST_SIGNAL; number++) {
        LINUX(SYS_rt_sigaction, number, NULL, &table_of(process)->actions[number], SIGNAL_SET_BYTES);
        /* Setting an action that ignores a signal would discard a pending one. */
        if (action_has_handler(action_get(process, number)) || action_is_fatal_by_default(number))
            action_install(process, number);
    }
}

void actions_inherit(struct guest_process *child, const struct guest_process *parent, uint64_t clone_flags)
{
    actions_of(child)->own_table = *table_of(parent);
    actions_of(child)->table = clone_flags & CLONE_SIGHAND ? table_of(parent) : &actions_of(child)->own_table;
}

/* Catching a signal that the kernel would drop would interrupt the program's calls. */
void actions_set_init(struct guest_process *process, bool is_init)
{
    if (process->is_init == is_init)
        return;
    process->is_init = is_init;
    for (int number = 1; number <= LAST_SIGNAL; number++)
        if (action_is_fatal_by_default(number))
            action_install(process, number);
}

void actions_hand_back(const struct guest_process *process)
{
    ASSERT(space_is_locked());
    for (const struct guest_thread *other = threads; other; other = other->next)
        if (!other->closed && other->process != process && actions_are_shared(other->process, process) &&
            !halt_is_due(other->process) && !other->is_spawning)
            return;
    for (int number = 1; number <= LAST_SIGNAL; number++) {
        struct kernel_sigaction real = {0};
        if (!action_has_handler(action_get(process, number)) && !(FAULT_SIGNALS & signal_bit(number)))
            continue;
        LINUX(SYS_rt_sigaction, number, NULL, &real, SIGNAL_SET_BYTES);
        if (real.handler == (uint64_t)signal_forwarder)
            set_real(number, action_get(process, number));
    }
}

/* An ignored signal stays ignored across an exec, and a caught one does not. */
void actions_prepare_exec(const struct guest_process *process)
{
    for (int number = 1; number <= LAST_SIGNAL; number++)
        if (is_ignored_fault(process, number))
            set_real(number, action_get(process, number));
}

void actions_after_failed_exec(const struct guest_process *process)
{
    for (int number = 1; number <= LAST_SIGNAL; number++)
        if (is_ignored_fault(process, number))
            action_install(process, number);
}

long call_sigaction(struct guest_thread *thread)
{
    uint64_t number = (uint32_t)syscall_argument(thread, 0);
    const void *new_address = (const void *)syscall_argument(thread, 1);
    void *old_address = (void *)syscall_argument(thread, 2);
    struct kernel_sigaction new, old;
    if (syscall_argument(thread, 3) != SIGNAL_SET_BYTES)
        return -EINVAL;
    signals_hold(thread);
    if (new_address && guest_copy(thread, &new, new_address, sizeof new))
        return -EFAULT;
    if (number < 1 || number > LAST_SIGNAL || (new_address && !is_catchable(number)))
        return -EINVAL;

    space_lock(thread);
    old = table_of(thread->process)->actions[number];
    if (new_address) {
        new.flags &= KNOWN_FLAGS;
        new.mask &= ~(signal_bit(SIGKILL) | signal_bit(SIGSTOP));
        table_of(thread->process)->actions[number] = new;
        if (is_ignored_fault(thread->process, (int)number)) { /* Pending ones go. */
            set_real((int)number, &new);
            mask_discard(thread, (int)number);
        }
        action_install(thread->process, (int)number);
    }
    space_unlock();
    return old_address && guest_copy(thread, old_address, &old, sizeof old) ? -EFAULT : 0;
}
