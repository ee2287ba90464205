/* follow_wake.c: wakes the blocked threads of a process that is let go. */
#include "record/follow/follow.h"

#include "record/os/machine.h"

#include <sys/ptrace.h>

static _Atomic unsigned waker_count;

struct sleepers {
    GArray *tids;
    uint64_t runtime_address;
};

static void *wake_sleepers(void *argument)
{
    g_autofree struct sleepers *sleepers = argument;
    g_autoptr(GArray) tids = sleepers->tids;
    unsigned seized = 0;
    for (unsigned i = 0; i < tids->len; i++)
        seized += remote_seize(g_array_index(tids, pid_t, i));
    for (; seized > 0; seized--) {
        pid_t tid = -1;
        if (remote_wait(&tid, PTRACE_CONT) == REMOTE_GONE)
            continue;
        remote_hand_restart_to_runtime(tid, sleepers->runtime_address);
        ptrace(PTRACE_DETACH, tid, 0, 0);
    }
    waker_count--;
    return NULL;
}

void follow_wake_blocked(GArray *tids, uint64_t runtime_address)
{
    struct sleepers *sleepers = g_new(struct sleepers, 1);
    *sleepers = (struct sleepers){tids, runtime_address};
    waker_count++;
    g_thread_unref(g_thread_new("waker", wake_sleepers, sleepers));
}

/* A thread in a wait that cannot be interrupted may keep its waker for ever. */
void follow_await_wakers(void)
{
    enum { NAP_US = 200, PATIENCE_MS = 2000 };
    for (uint64_t end_ns = machine_ns() + PATIENCE_MS * NS_A_MILLISECOND;
         waker_count && machine_ns() < end_ns;)
        g_usleep(NAP_US);
}
