#include "record/remote.h"

#include "guest/protocol.h"
#include "record/procfs.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/reg.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SYSCALL_STOP = SIGTRAP | 0x80, VDSO_SEARCH_BYTES = 2 * PAGE_BYTES, ELF_PADDING_OFFSET = 9 };

bool remote_seize(pid_t tid)
{
    return ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC) == 0 &&
           ptrace(PTRACE_INTERRUPT, tid, 0, 0) == 0;
}

enum remote_event remote_wait(pid_t *tid, int resume)
{
    for (;;) {
        int status = 0;
        pid_t stopped = waitpid(*tid, &status, __WALL | __WNOTHREAD);
        if (stopped < 0 && errno == EINTR)
            continue;
        if (stopped < 0 || !WIFSTOPPED(status))
            return REMOTE_GONE;
        int event = status >> 16;
        if (event == 0 && WSTOPSIG(status) != SYSCALL_STOP) {
            ptrace(resume, stopped, 0, WSTOPSIG(status));
            continue;
        }
        *tid = stopped;
        return event == PTRACE_EVENT_EXEC ? REMOTE_EXEC : event ? REMOTE_INTERRUPTED : REMOTE_SYSCALL;
    }
}

bool remote_stop(pid_t tid)
{
    return remote_seize(tid) && remote_wait(&tid, PTRACE_CONT) == REMOTE_INTERRUPTED;
}

bool remote_call_was_broken(const struct user_regs_struct *registers)
{
    long number = (long)registers->orig_rax, result = (long)registers->rax;
    return number >= 0 && (is_restart_code(result) || (result == -EINTR && number != SYS_close));
}

bool remote_take(struct remote *remote, pid_t tid)
{
    struct user_regs_struct *registers = &remote->registers;
    uint64_t all = UINT64_MAX;
    remote->tid = tid;
    if (ptrace(PTRACE_GETREGS, tid, 0, registers) != 0 ||
        ptrace(PTRACE_GETSIGMASK, tid, sizeof all, &remote->signal_mask) != 0 ||
        ptrace(PTRACE_SETSIGMASK, tid, sizeof all, &all) != 0)
        return false;
    if (remote_call_was_broken(registers)) {
        registers->rax =
            (long)registers->rax == RESTART_FROM_BLOCK ? SYS_restart_syscall : registers->orig_rax;
        registers->rip -= SYSCALL_BYTES;
    }
    registers->orig_rax = UINT64_MAX;
    return true;
}

void remote_give_back(const struct remote *remote)
{
    ptrace(PTRACE_SETREGS, remote->tid, 0, &remote->registers);
    ptrace(PTRACE_SETSIGMASK, remote->tid, sizeof remote->signal_mask, &remote->signal_mask);
    ptrace(PTRACE_DETACH, remote->tid, 0, 0);
}

void remote_hand_restart_to_runtime(pid_t tid, uint64_t runtime_address)
{
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, tid, 0, &registers) != 0 || !remote_call_was_broken(&registers))
        return;
    if ((long)registers.rax == -EINTR)
        registers.rax = (uint64_t)RESTART_UNLESS_HANDLED;
    if (registers.rip - runtime_address < RUNTIME_CODE_BYTES)
        registers.orig_rax = UINT64_MAX;
    ptrace(PTRACE_SETREGS, tid, 0, &registers);
}

/* Where ptrace has each general register, in the order of their encoding. */
static const uint8_t register_places[16] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI,
                                            R8,  R9,  R10, R11, R12, R13, R14, R15};

struct thread_origin remote_origin(const struct remote *remote)
{
    const struct user_regs_struct *registers = &remote->registers;
    struct thread_origin origin = {.registers = {.flags = registers->eflags, .pc = registers->rip},
                                   .fs_base = registers->fs_base,
                                   .gs_base = registers->gs_base,
                                   .signal_mask = remote->signal_mask};
    for (unsigned i = 0; i < G_N_ELEMENTS(register_places); i++)
        origin.registers.general[i] = ((const unsigned long long *)registers)[register_places[i]];
    return origin;
}

void remote_set_origin(struct remote *remote, const struct thread_origin *origin)
{
    struct user_regs_struct *registers = &remote->registers;
    for (unsigned i = 0; i < G_N_ELEMENTS(register_places); i++)
        ((unsigned long long *)registers)[register_places[i]] = origin->registers.general[i];
    registers->eflags = origin->registers.flags;
    registers->rip = origin->registers.pc;
    remote->signal_mask = origin->signal_mask;
}

bool remote_is_alive(const struct remote *remote)
{
    uint64_t mask;
    return ptrace(PTRACE_GETSIGMASK, remote->tid, sizeof mask, &mask) == 0;
}

bool remote_may_have_rseq(const struct remote *remote)
{
    struct __ptrace_rseq_configuration rseq;
    return ptrace(PTRACE_GET_RSEQ_CONFIGURATION, remote->tid, sizeof rseq, &rseq) < 0 ||
           rseq.rseq_abi_pointer;
}

/* Borrowing an instruction from the vDSO leaves the program's memory untouched. */
bool remote_prepare_calls(struct remote *remote)
{
    static const uint8_t syscall_bytes[SYSCALL_BYTES] = {0x0f, 0x05};
    uint8_t bytes[VDSO_SEARCH_BYTES];
    uint64_t vdso = procfs_auxiliary(remote->tid, AT_SYSINFO_EHDR);
    struct iovec here = {bytes, sizeof bytes}, there = {(void *)vdso, sizeof bytes};
    ssize_t size = process_vm_readv(remote->tid, &here, 1, &there, 1, 0);
    const uint8_t *found = size > 0 ? memmem(bytes, (size_t)size, syscall_bytes, sizeof syscall_bytes) : NULL;
    remote->syscall_address = found ? vdso + (uint64_t)(found - bytes) : 0;
    remote->empty_string = vdso + ELF_PADDING_OFFSET;
    return found;
}

/* A call's entry, or its exit. False if the thread has gone. */
static bool run_to_syscall_stop(pid_t tid)
{
    enum remote_event stop;
    do {
        ptrace(PTRACE_SYSCALL, tid, 0, 0);
        stop = remote_wait(&tid, PTRACE_SYSCALL);
    } while (stop == REMOTE_INTERRUPTED);
    errno = ESRCH;
    return stop == REMOTE_SYSCALL;
}

long remote_call(struct remote *remote, long number, const uint64_t arguments[6])
{
    struct user_regs_struct registers = remote->registers;
    registers.rip = remote->syscall_address;
    registers.rax = (uint64_t)number;
    registers.rdi = arguments[0];
    registers.rsi = arguments[1];
    registers.rdx = arguments[2];
    registers.r10 = arguments[3];
    registers.r8 = arguments[4];
    registers.r9 = arguments[5];
    if (ptrace(PTRACE_SETREGS, remote->tid, 0, &registers) != 0)
        return -1;
    for (int stops = 0; stops < 2; stops++) /* At its entry and at its exit. */
        if (!run_to_syscall_stop(remote->tid))
            return -1;
    if (ptrace(PTRACE_GETREGS, remote->tid, 0, &registers) != 0)
        return -1;
    if (registers.rax <= -(uint64_t)PAGE_BYTES)
        return (long)registers.rax;
    errno = -(int)registers.rax;
    return -1;
}

char *remote_explain_refusal(pid_t pid)
{
    long tracer = procfs_status_number(pid, "TracerPid"), owner = procfs_status_number(pid, "Uid");
    if (tracer < 0)
        return g_strdup("there is no such process; check the pid");
    if (tracer > 0)
        return g_strdup_printf("it is already traced, by pid %ld; detach that debugger or tracer first",
                               tracer);
    if (procfs_state(pid) == 'Z')
        return g_strdup("it has ended");
    if (geteuid() != 0 && owner != (long)geteuid())
        return g_strdup_printf("it belongs to another user (uid %ld); run furrow as that user or as root",
                               owner);
    g_autofree char *scope = NULL;
    g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &scope, NULL, NULL);
    if (scope && scope[0] != '0' && (geteuid() != 0 || scope[0] == '3'))
        return g_strdup_printf(
            "Yama forbids ptrace (kernel.yama.ptrace_scope is %c); lower that setting, or run "
            "furrow as root",
            scope[0]);
    return g_strdup(
        "ptrace is forbidden, by a seccomp filter or a security policy, or because the program is "
        "not dumpable; in a container, allow it with --cap-add=SYS_PTRACE");
}
