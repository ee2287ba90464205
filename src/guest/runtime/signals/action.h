/* action.h: the program's signal actions, which the kernel does not get to see.
 *
 * The runtime catches every signal that the program handles, and every one that would kill it, so that the
 * trace is whole and says how it ended. */
#ifndef FURROW_GUEST_RUNTIME_SIGNALS_ACTION_H
#define FURROW_GUEST_RUNTIME_SIGNALS_ACTION_H

#include "guest/runtime/core/thread.h"

/* Processes that were cloned with CLONE_SIGHAND share one. It changes with the lock. */
struct action_table {
    uint64_t ignored_faults;
    uint64_t uncaught; /* Fatal signals that the runtime leaves to the kernel. */
    struct kernel_sigaction actions[LAST_SIGNAL + 1];
};

struct action_state {
    struct action_table *table, own_table;
};
PROCESS_STATE(actions_of, action_state, actions)

static inline const struct kernel_sigaction *action_get(const struct guest_process *process, int number)
{
    return &actions_of(process)->table->actions[number];
}

/* The signals of faults that the program ignores. The runtime catches them all the same. */
static inline uint64_t actions_ignored_faults(const struct guest_process *process)
{
    return actions_of(process)->table->ignored_faults;
}

bool action_has_handler(const struct kernel_sigaction *action);
bool action_is_fatal_by_default(int number);
bool actions_are_shared(const struct guest_process *process, const struct guest_process *other);
/* For delivery: it applies SA_RESETHAND, unless the signal is blocked. */
struct kernel_sigaction action_take(struct guest_thread *thread, int number, bool blocked);
long call_sigaction(struct guest_thread *thread); /* The program's rt_sigaction. */

void actions_adopt(struct guest_process *process); /* From the kernel, at boot. */
/* For a child in its parent's address space. */
void actions_inherit(struct guest_process *child, const struct guest_process *parent, uint64_t clone_flags);
void actions_set_init(struct guest_process *process, bool is_init);
void actions_clear_handlers(struct guest_process *process); /* As CLONE_CLEAR_SIGHAND does. */
void actions_prepare_exec(const struct guest_process *process);
void actions_after_failed_exec(const struct guest_process *process);

/* These need the lock. */
void action_leave_to_kernel(const struct guest_process *process, int number); /* While it is fatal. */
void actions_start_forwarding(const struct guest_process *process); /* Once it is leaving; see native.h. */
void actions_hand_back(const struct guest_process *process);        /* Once its last thread has left. */

#endif
