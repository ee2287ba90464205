/* halt.c: both sides give up after a while, since a thread may be stuck in a page fault that a halted one
 * would serve, and so may an exec. */
#include "guest/runtime/signals/halt.h"
#include "guest/runtime/core/lock.h"
#include "guest/runtime/log/log.h"
#include "guest/runtime/signals/mask.h"

#include <linux/futex.h>
#include <time.h>

enum {
    FIRST_PAUSE_NS = 20 * 1000,
    LAST_PAUSE_NS = 500 * 1000 * 1000, /* The pauses double, so together they take up to twice as long. */
    HALT_SECONDS = 5,
};

struct thread_halt {
    _Atomic bool is_halted; /* It runs none of the program's code while its process is halting. */
};
THREAD_STATE(halt_of, thread_halt, halt)

/* Returns how many there are. */
static unsigned alert_running_threads(struct guest_thread *thread)
{
    unsigned count = 0;
    space_lock(thread);
    for (struct guest_thread *other = threads; other; other = other->next) {
        if (other->process != thread->process || other->closed || halt_of(other)->is_halted ||
            thread_slot(other)->in_syscall)
            continue;
        thread_request_attention(other, ATTENTION_LOOK_UP);
        count++;
    }
    space_unlock();
    return count;
}

void halt_others(struct guest_thread *thread)
{
    _Atomic uint32_t *halting = &process_halt_of(thread->process)->is_halting;
    halt_of(thread)->is_halted = true;
    struct timespec pause = {0};
    for (unsigned before = UINT32_MAX; pause.tv_nsec < LAST_PAUSE_NS / 2;) {
        *halting = true; /* Another thread's exec may have failed meanwhile. */
        unsigned running = thread->process->thread_count > 1 ? alert_running_threads(thread) : 0;
        if (running == 0)
            return;
        pause.tv_nsec = running < before ? FIRST_PAUSE_NS : 2 * pause.tv_nsec;
        before = running;
        LINUX(SYS_futex, halting, FUTEX_WAIT_PRIVATE, true, &pause);
    }
}

void halt_call_off(struct guest_thread *thread)
{
    halt_of(thread)->is_halted = false;
    process_halt_of(thread->process)->is_halting = false;
    LINUX(SYS_futex, &process_halt_of(thread->process)->is_halting, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

/* A signal for the process must stay with the kernel, which keeps it across an exec. */
void halt_wait(struct guest_thread *thread)
{
    signals_hold(thread);
    if (thread->pending_count)
        return;
    signals_block_all();
    mask_give_back(thread, FAULT_SIGNALS);
    log_publish(thread);
    halt_of(thread)->is_halted = true;
    struct timespec patience = {.tv_sec = HALT_SECONDS};
    while (halt_is_due(thread->process))
        if (LINUX(SYS_futex, &process_halt_of(thread->process)->is_halting, FUTEX_WAIT_PRIVATE, true,
                  &patience) == -ETIMEDOUT)
            halt_call_off(thread);
    halt_of(thread)->is_halted = false;
    signals_hold(thread);
}

void halt_reset(struct guest_process *child)
{
    process_halt_of(child)->is_halting = false;
}
