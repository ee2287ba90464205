/* syscall.c: every system call of the program. Most pass through the gate untouched. */
#include "guest/runtime/runtime.h"
#include "guest/runtime/syscalls/code_change.h"
#include "guest/runtime/syscalls/hidden_writes.h"
#include "guest/runtime/syscalls/views.h"

#include <asm/prctl.h>
#include <linux/prctl.h>
#include <linux/ptrace.h>

enum {
    ARCH_ENABLE_SHADOW_STACK = 0x5001,
};

uint64_t syscall_argument(const struct thread *thread, unsigned number)
{
    static const uint8_t places[] = {REGISTER_RDI, REGISTER_RSI, REGISTER_RDX,
                                     REGISTER_R10, REGISTER_R8,  REGISTER_R9};
    return thread->registers.general[places[number]];
}

struct gate_result syscall_decline(struct thread *thread, enum native_cause cause)
{
    native_request(thread, cause);
    return syscall_postpone(thread);
}

static struct gate_result call_arch_prctl(struct thread *thread)
{
    uint64_t argument = syscall_argument(thread, 1);
    struct gate_result result;
    switch ((int)syscall_argument(thread, 0)) {
    case ARCH_SET_FS:
        result = gate_call(&thread->registers);
        if (result.outcome == GATE_DONE && result.value == 0)
            thread->fs_base = argument;
        return result;
    case ARCH_SET_GS:
        if (argument >= USER_ADDRESS_LIMIT)
            return syscall_done(-EPERM);
        thread->gs_base = argument;
        return syscall_done(0);
    case ARCH_GET_GS:
        signals_hold(thread);
        return syscall_done(copy_guest((void *)argument, &thread->gs_base, sizeof(uint64_t)) ? -EFAULT : 0);
    case ARCH_ENABLE_SHADOW_STACK: /* Translated calls are pushes, which a shadow stack does not see. */
        return syscall_done(-EOPNOTSUPP);
    default:
        return gate_call(&thread->registers);
    }
}

static struct gate_result call_prctl(struct thread *thread)
{
    int option = (int)syscall_argument(thread, 0);
    uint64_t value = syscall_argument(thread, 1);
    if (option == PR_SET_SECCOMP)
        return call_seccomp(thread);
    if ((option == PR_SET_TSC && value == PR_TSC_SIGSEGV) ||
        (option == PR_SET_SYSCALL_USER_DISPATCH && value != PR_SYS_DISPATCH_OFF))
        return syscall_decline(thread, NATIVE_SYSCALL);
    struct gate_result result = gate_call(&thread->registers);
    if (option == PR_SET_PTRACER && result.outcome == GATE_DONE && result.value == 0)
        thread->process->ptracer = value;
    return result;
}

/* The kernel would look for critical sections at the wrong addresses, so registering fails as on an old
 * kernel. But glibc aborts if it fails in one thread after it has worked in another. */
static struct gate_result call_rseq(struct thread *thread)
{
    bool registers = syscall_argument(thread, 2) == 0;
    return registers && !thread->process->has_rseq ? syscall_done(-ENOSYS) : gate_call(&thread->registers);
}

static struct gate_result perform(struct thread *thread, uint32_t number)
{
    switch (number) {
    case SYS_rt_sigaction:
        return syscall_done(call_sigaction(thread));
    case SYS_sigaltstack:
        return syscall_done(call_sigaltstack(thread));
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_mremap:
    case SYS_madvise:
    case SYS_shmat:
        return call_mapping(thread);
    case SYS_process_madvise:
        return call_process_madvise(thread);
    case SYS_shmdt:
        return call_detach_segment(thread);
    case SYS_brk:
        return call_break(thread);
    case SYS_setrlimit:
    case SYS_prlimit64:
        return call_set_limit(thread);
    case SYS_mlockall:
        return call_lock_all(thread);
    case SYS_clone:
    case SYS_clone3:
    case SYS_fork:
    case SYS_vfork:
        return call_clone(thread);
    case SYS_execve:
    case SYS_execveat:
        return call_exec(thread);
    case SYS_exit:
    case SYS_exit_group:
        return call_exit(thread);
    case SYS_setuid:
    case SYS_setreuid:
    case SYS_setresuid:
        return call_set_user(thread);
    case SYS_arch_prctl:
        return call_arch_prctl(thread);
    case SYS_prctl:
        return call_prctl(thread);
    case SYS_seccomp:
        return call_seccomp(thread);
    case SYS_rseq:
        return call_rseq(thread);
    case SYS_ptrace:
        if (syscall_argument(thread, 0) == PTRACE_TRACEME)
            return syscall_decline(thread, NATIVE_PTRACE);
        /* fall through */
    default:
        return gate_call(&thread->registers);
    }
}

/* The supervisor wakes a blocked thread to let it go, and leaves the kernel's restart code as the result. If
 * it dies before that, calls such as epoll_wait have failed, though no signal has come. */
static struct gate_result restart_if_woken(struct thread *thread, uint32_t number, long result)
{
    if (result == -EINTR && number != SYS_close)
        result = RESTART_UNLESS_HANDLED;
    if (!is_restart_code(result))
        return syscall_done(result);
    if (thread->pending_count && result <= RESTART_UNLESS_HANDLED)
        return syscall_done(-EINTR);
    thread->broken_call = (int16_t)result;
    return (struct gate_result){result == RESTART_FROM_BLOCK ? SYS_restart_syscall : number,
                                GATE_INTERRUPTED};
}

static void log_call(struct thread *thread, uint32_t number)
{
    uint64_t values[7] = {thread->registers.general[REGISTER_RAX]};
    for (unsigned i = 0; i < 6; i++)
        values[i + 1] = syscall_argument(thread, i);
    if (thread->logs)
        log_event(thread, EVENT_SYSCALL, values, 7);
    if (number == SYS_clone || number == SYS_clone3 || number == SYS_fork || number == SYS_vfork)
        log_spawn(thread);
    heap_before_syscall(thread, number);
}

static void log_result(struct thread *thread, uint32_t number, long result)
{
    if (thread->logs)
        log_event(thread, EVENT_SYSCALL_RESULT, &(uint64_t){(uint64_t)result}, 1);
    if (number == SYS_arch_prctl)
        log_state(thread);
    heap_after_syscall(thread, number, result);
}

noreturn void syscall_run(struct thread *thread, const struct block_map *map,
                          const struct restore_point *point, const struct stop *stop)
{
    struct registers *registers = &thread->registers;
    uint32_t number = (uint32_t)registers->general[REGISTER_RAX];
    uint64_t rcx = registers->general[REGISTER_RCX], r11 = registers->general[REGISTER_R11];
    uint8_t *record = thread->cursor;
    log_exit(thread, map, point, stop->exit);
    log_call(thread, number);
    window_settle(thread);
    thread->count++;
    registers->pc += stop->length;
    registers->general[REGISTER_RCX] = registers->pc;
    registers->general[REGISTER_R11] = registers->flags;
    if (number == SYS_rt_sigreturn)
        signal_return(thread);

    struct call_buffers buffers;
    buffers_before_syscall(thread, &buffers);
    views_before_syscall(thread, number);
    log_enter_syscall(thread);
    window_enter_syscall(thread);
    thread->call_ending_signal = 0;
    mask_enter_call(thread, number);
    struct gate_result result = perform(thread, number);
    mask_leave_call(thread);
    if (result.outcome == GATE_DONE)
        code_notice_call(thread, number, result.value);
    window_leave_syscall(thread);
    bool same_buffer = log_leave_syscall(thread);

    const struct thread_slot *slot = thread_slot(thread);
    if (result.outcome != GATE_NOT_STARTED)
        thread->broken_call = 0;
    if (result.outcome == GATE_DONE && ((slot->attention & ATTENTION_LEAVE) || slot->move_is_due))
        result = restart_if_woken(thread, number, result.value);
    if (result.outcome == GATE_DONE && !wait_finish_call(thread, number, result.value))
        result = (struct gate_result){number, GATE_INTERRUPTED};
    registers->general[REGISTER_RAX] = (uint64_t)result.value;
    if (result.outcome == GATE_DONE) {
        views_after_syscall(thread, number, result.value);
        log_result(thread, number, result.value);
        buffers_after_syscall(thread, &buffers, result.value);
    } else if (result.outcome == GATE_NOT_STARTED && same_buffer) {
        registers->pc -= stop->length;
        registers->general[REGISTER_RCX] = rcx;
        registers->general[REGISTER_R11] = r11;
        thread->cursor = record;
        thread->count--;
        log_publish(thread);
        log_cut(thread, map, point);
    } else {
        registers->pc -= SYSCALL_BYTES;
    }
    thread_run(thread);
}
