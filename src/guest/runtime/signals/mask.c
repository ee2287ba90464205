/* mask.c: keeps the kernel's signal mask in step with the program's. A signal may arrive between any
 * two statements here; `mask_in_transit` has the mask for one that arrives half way through a change. */
#include "guest/runtime/signals/mask.h"

#include "guest/runtime/runtime.h"

#include <linux/futex.h>

#define NO_MASK UINT64_MAX /* No real mask blocks SIGKILL. */

static void change_real_mask(int how, uint64_t signals, volatile uint64_t *old)
{
    LINUX(SYS_rt_sigprocmask, how, &signals, old, SIGNAL_SET_BYTES);
}

/* `real` counts only if the kernel's mask is not being changed. */
static uint64_t program_mask(const struct thread *thread, uint64_t real)
{
    if (thread->held)
        return thread->mask;
    if (thread->mask_in_transit != NO_MASK)
        real = thread->mask_in_transit;
    return (real | thread->faults.opened) & ~thread->faults.closed;
}

void signals_hold(struct thread *thread)
{
    change_real_mask(SIG_SETMASK, ~FAULT_SIGNALS, &thread->mask_in_transit);
    thread->mask = program_mask(thread, 0);
    thread->held = true;
    thread->mask_in_transit = NO_MASK;
}

void mask_hold_on_return(struct thread *thread, struct kernel_ucontext *context)
{
    thread->mask = program_mask(thread, context->mask);
    thread->held = true;
    context->mask = ~FAULT_SIGNALS;
}

void signals_release(struct thread *thread)
{
    struct fault_mask *faults = &thread->faults;
    uint64_t mask = thread->mask & ~signal_bit(SIGKILL);
    faults->parked = thread->process->thread_count > 1 ? faults->deferred[TO_PROCESS] & mask : 0;
    faults->opened = faults->in_call ? 0 : mask & FAULT_SIGNALS & ~faults->parked;
    faults->closed = 0;
    faults->must_reopen = faults->in_call;
    thread->mask_in_transit = mask;
    thread->held = false;
    if (thread->pending_count)
        thread->held = true;
    else
        change_real_mask(SIG_SETMASK, mask & ~faults->opened, NULL);
    thread->mask_in_transit = NO_MASK;
    if (thread->held)
        signals_hold(thread); /* The mask may have been set just after a signal came. */
    else
        mask_give_back(thread, ~faults->opened);
}

void signals_block_all(void)
{
    change_real_mask(SIG_SETMASK, UINT64_MAX, NULL);
}

/* Many sandboxes allow only the second call. */
void signal_queue(struct thread *thread, const siginfo_t *info)
{
    long pid = LINUX(SYS_getpid), tid = thread ? thread->tid : LINUX(SYS_gettid);
    if (LINUX(SYS_rt_tgsigqueueinfo, pid, tid, info->si_signo, info) < 0)
        LINUX(SYS_tgkill, pid, tid, info->si_signo);
}

/* The kernel takes any sender and code from a thread that names itself, and still queues for the process. */
static void queue_for_process(struct thread *thread, const siginfo_t *info)
{
    if (LINUX(SYS_rt_sigqueueinfo, thread->tid, info->si_signo, info) < 0)
        signal_queue(thread, info);
}

static uint8_t *deferred_info(struct thread *thread, enum addressee addressee, int number)
{
    unsigned place = 0;
    for (uint64_t lower = FAULT_SIGNALS & (signal_bit(number) - 1); lower; lower &= lower - 1)
        place++;
    return thread->faults.infos[addressee][place];
}

bool mask_defer(struct thread *thread, const siginfo_t *info)
{
    uint64_t bit = signal_bit(info->si_signo);
    if (!(program_mask(thread, 0) & FAULT_SIGNALS & bit))
        return false;
    enum addressee addressee = info->si_code == SI_TKILL || info->si_code > 0 ? TO_THREAD : TO_PROCESS;
    if (!(thread->faults.deferred[addressee] & bit))
        memcpy(deferred_info(thread, addressee, info->si_signo), info, KERNEL_SIGINFO_BYTES);
    thread->faults.deferred[addressee] |= bit;
    thread_kick(thread, ATTENTION_LOOK_UP);
    return true;
}

void mask_give_back(struct thread *thread, uint64_t signals)
{
    for (enum addressee addressee = 0; addressee < ADDRESSEES; addressee++) {
        for (uint64_t left = thread->faults.deferred[addressee] & signals; left; left &= left - 1) {
            int number = __builtin_ctzll(left) + 1;
            siginfo_t info = {0};
            memcpy(&info, deferred_info(thread, addressee, number), KERNEL_SIGINFO_BYTES);
            thread->faults.deferred[addressee] &= ~signal_bit(number);
            if (addressee == TO_THREAD)
                signal_queue(thread, &info);
            else
                queue_for_process(thread, &info);
        }
    }
}

void mask_discard(struct thread *thread, int number)
{
    for (enum addressee addressee = 0; addressee < ADDRESSEES; addressee++)
        thread->faults.deferred[addressee] &= ~signal_bit(number);
}

static uint64_t waiting_signals(const struct fault_mask *faults)
{
    return faults->deferred[TO_THREAD] | faults->deferred[TO_PROCESS] | faults->parked;
}

bool mask_has_waiting(const struct thread *thread)
{
    return waiting_signals(&thread->faults);
}

enum call_kind {
    CALL_INDIFFERENT, /* No signal interrupts it, and it does not use the mask. Only frequent ones are listed.
                       */
    CALL_MAY_SLEEP,
    CALL_USES_MASK, /* It reads, replaces or passes on the mask or the pending signals. */
};

static enum call_kind kind_of_call(const struct thread *thread, uint32_t number)
{
    switch (number) {
    case SYS_futex: {
        unsigned operation = (unsigned)syscall_argument(thread, 1) & (unsigned)FUTEX_CMD_MASK;
        return operation == FUTEX_WAKE || operation == FUTEX_WAKE_BITSET ? CALL_INDIFFERENT : CALL_MAY_SLEEP;
    }
    case SYS_sched_yield:
    case SYS_clock_gettime:
    case SYS_getpid:
    case SYS_gettid:
    case SYS_brk:
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_lseek:
    case SYS_pread64:
    case SYS_pwrite64:
    case SYS_fstat:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_rt_sigaction:
    case SYS_sigaltstack:
        return CALL_INDIFFERENT;
    case SYS_rt_sigprocmask:
    case SYS_rt_sigpending:
    case SYS_rt_sigtimedwait:
    case SYS_rt_sigqueueinfo:
    case SYS_rt_tgsigqueueinfo:
    case SYS_execve:
    case SYS_execveat:
        return CALL_USES_MASK;
    default:
        return wait_may_replace_mask(thread, number) ? CALL_USES_MASK : CALL_MAY_SLEEP;
    }
}

static bool may_block_faults(const struct thread *thread, uint32_t number)
{
    return number == SYS_rt_sigprocmask && (int)syscall_argument(thread, 0) != SIG_UNBLOCK &&
           syscall_argument(thread, 1) &&
           (thread->faults.parked || (peek_guest(syscall_argument(thread, 1)) & FAULT_SIGNALS));
}

/* The runtime catches the signal of a fault even if the program ignores it, so that is blocked too, lest it
 * interrupt the call. A seccomp filter's trap is a fault in the call itself. */
void mask_enter_call(struct thread *thread, uint32_t number)
{
    struct fault_mask *faults = &thread->faults;
    uint64_t ignored = thread->process->handlers->ignored_faults, waiting = waiting_signals(faults);
    bool differs = faults->opened || ignored || waiting;
    enum call_kind kind = differs ? kind_of_call(thread, number) : CALL_USES_MASK;
    faults->must_reopen = may_block_faults(thread, number);
    faults->in_call = kind != CALL_INDIFFERENT;
    if (!differs || kind == CALL_INDIFFERENT || thread->held)
        return;
    uint64_t open = kind == CALL_MAY_SLEEP && sandbox_may_trap() ? signal_bit(SIGSYS) & ~waiting : 0;
    uint64_t closed = kind == CALL_MAY_SLEEP ? ignored & ~(faults->opened | faults->parked | open) : 0;
    faults->must_reopen = true;
    faults->closed = closed;
    change_real_mask(SIG_BLOCK, (faults->opened & ~open) | closed, NULL);
    faults->opened &= open;
    mask_give_back(thread, ~open);
}

void mask_leave_call(struct thread *thread)
{
    struct fault_mask *faults = &thread->faults;
    faults->in_call = false;
    if (!faults->must_reopen)
        return;
    change_real_mask(SIG_UNBLOCK, FAULT_SIGNALS, &thread->mask_in_transit);
    faults->opened = program_mask(thread, 0) & FAULT_SIGNALS;
    faults->closed = faults->parked = 0;
    thread->mask_in_transit = NO_MASK;
}
