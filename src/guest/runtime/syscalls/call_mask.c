#include "guest/runtime/syscalls/call_mask.h"
#include "guest/runtime/signals/access.h"
#include "guest/runtime/signals/action.h"
#include "guest/runtime/signals/mask.h"
#include "guest/runtime/syscalls/descriptors.h"
#include "guest/runtime/syscalls/sandbox.h"
#include "guest/runtime/syscalls/wait.h"

#include <linux/futex.h>
#include <linux/limits.h>
#include <sys/socket.h>

/* Of the indifferent calls, only frequent ones are listed. */
static enum call_kind kind_of_call(const struct guest_thread *thread, uint32_t number)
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

static bool may_block_faults(struct guest_thread *thread, uint32_t number)
{
    return number == SYS_rt_sigprocmask && (int)syscall_argument(thread, 0) != SIG_UNBLOCK &&
           syscall_argument(thread, 1) &&
           (mask_parked(thread) || (guest_peek(thread, syscall_argument(thread, 1)) & FAULT_SIGNALS));
}

/* Whether a signal either keeps a transfer from starting or has no effect on it, so that it is never cut
 * short. */
static bool transfer_is_whole(struct guest_thread *thread, uint32_t number)
{
    uint64_t size = syscall_argument(thread, 2);
    switch (descriptor_kind(thread, (uint32_t)syscall_argument(thread, 0))) {
    case DESCRIPTOR_FILE:
        return true;
    case DESCRIPTOR_PIPE:
        return number == SYS_read || number == SYS_readv || (number == SYS_write && size <= PIPE_BUF);
    case DESCRIPTOR_DEVICE:
        return (number == SYS_read || number == SYS_write) && size <= 1;
    default:
        return false;
    }
}

static int futex_restart_code(const struct guest_thread *thread)
{
    unsigned operation = (unsigned)syscall_argument(thread, 1) & (unsigned)FUTEX_CMD_MASK;
    bool has_timeout = syscall_argument(thread, 3);
    if (operation == FUTEX_WAIT_BITSET) /* Its timeout is absolute. */
        return has_timeout ? RESTART_UNLESS_HANDLED : RESTART_CALL;
    return operation == FUTEX_WAIT && !has_timeout ? RESTART_CALL : 0;
}

/* 0, unless the call can be interrupted and started again with nothing lost: no part of a transfer or of a
 * timeout. */
static int restart_code(struct guest_thread *thread, uint32_t number)
{
    switch (number) {
    case SYS_futex:
        return futex_restart_code(thread);
    case SYS_poll:
    case SYS_epoll_wait:
        return (int)syscall_argument(thread, number == SYS_poll ? 2 : 3) <= 0 ? RESTART_UNLESS_HANDLED : 0;
    case SYS_read:
    case SYS_readv:
    case SYS_write:
    case SYS_writev:
        return transfer_is_whole(thread, number) ? RESTART_CALL : 0;
    case SYS_recvfrom:
    case SYS_sendto:
        return syscall_argument(thread, 3) & MSG_DONTWAIT ? RESTART_CALL : 0;
    case SYS_recvmsg:
    case SYS_sendmsg:
        return syscall_argument(thread, 2) & MSG_DONTWAIT ? RESTART_CALL : 0;
    default:
        return 0;
    }
}

/* Setting the mask and restoring it would double the cost of a quick call, so calls that can be restarted go
 * without.
 *
 * The runtime catches the signal of a fault even if the program ignores it, so that is blocked too, lest it
 * interrupt the call. A seccomp filter's trap is a fault in the call itself. */
int call_mask_enter(struct guest_thread *thread, uint32_t number)
{
    uint64_t ignored = actions_ignored_faults(thread->process);
    bool differs = ignored || !mask_is_native(thread);
    enum call_kind kind = differs ? kind_of_call(thread, number) : CALL_USES_MASK;
    int restart = kind == CALL_MAY_SLEEP && !ignored ? restart_code(thread, number) : 0;
    if (restart && mask_enter_call_open(thread))
        return restart;
    mask_enter_call(thread, kind, may_block_faults(thread, number));
    if (!differs || kind == CALL_INDIFFERENT || signals_are_held(thread))
        return 0;
    if (kind == CALL_MAY_SLEEP)
        mask_apply_for_call(thread, ignored, sandbox_may_trap() ? signal_bit(SIGSYS) : 0);
    else
        mask_apply_for_call(thread, 0, 0);
    return 0;
}
