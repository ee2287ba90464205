/* sandbox.c: a seccomp filter binds the runtime too. If it lets through the few calls that the runtime makes
 * for itself, recording goes on; otherwise the process goes native just before it installs the filter. The
 * filter is never changed. */
#include "guest/runtime.h"

#include <asm/prctl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>

struct machine {
    uint32_t a, x, memory[BPF_MEMWORDS];
};

static uint32_t compute(uint16_t code, uint32_t a, uint32_t operand)
{
    switch (BPF_OP(code)) {
    case BPF_ADD:
        return a + operand;
    case BPF_SUB:
        return a - operand;
    case BPF_MUL:
        return a * operand;
    case BPF_DIV:
        return operand ? a / operand : 0;
    case BPF_AND:
        return a & operand;
    case BPF_OR:
        return a | operand;
    case BPF_XOR:
        return a ^ operand;
    case BPF_LSH:
        return a << operand % 32;
    case BPF_RSH:
        return a >> operand % 32;
    default:
        return -a;
    }
}

static uint32_t jump_distance(const struct sock_filter *step, uint32_t a, uint32_t operand)
{
    switch (BPF_OP(step->code)) {
    case BPF_JA:
        return step->k;
    case BPF_JEQ:
        return a == operand ? step->jt : step->jf;
    case BPF_JGT:
        return a > operand ? step->jt : step->jf;
    case BPF_JGE:
        return a >= operand ? step->jt : step->jf;
    default:
        return a & operand ? step->jt : step->jf;
    }
}

static uint32_t load(const struct sock_filter *step, const struct machine *machine,
                     const struct seccomp_data *call)
{
    uint32_t word = step->k;
    if (BPF_MODE(step->code) == BPF_ABS && step->k <= sizeof *call - sizeof word)
        memcpy(&word, (const uint8_t *)call + step->k, sizeof word);
    else if (BPF_MODE(step->code) == BPF_MEM)
        word = machine->memory[step->k % BPF_MEMWORDS];
    else if (BPF_MODE(step->code) == BPF_LEN)
        word = sizeof *call;
    return word;
}

/* A filter that the kernel will reject does no harm, so it counts as allowing. */
static bool allows(const struct sock_fprog *program, const struct seccomp_data *call)
{
    struct machine machine = {0};
    struct sock_filter step;
    for (uint64_t at = 0; at < program->len && !copy_guest(&step, program->filter + at, sizeof step); at++) {
        uint32_t operand = BPF_SRC(step.code) == BPF_X ? machine.x : step.k;
        switch (BPF_CLASS(step.code)) {
        case BPF_LD:
            machine.a = load(&step, &machine, call);
            break;
        case BPF_LDX:
            machine.x = load(&step, &machine, call);
            break;
        case BPF_ST:
        case BPF_STX:
            machine.memory[step.k % BPF_MEMWORDS] = BPF_CLASS(step.code) == BPF_ST ? machine.a : machine.x;
            break;
        case BPF_ALU:
            machine.a = compute(step.code, machine.a, operand);
            break;
        case BPF_JMP:
            at += jump_distance(&step, machine.a, operand);
            break;
        case BPF_RET: {
            uint32_t action = (BPF_RVAL(step.code) == BPF_A ? machine.a : step.k) & SECCOMP_RET_ACTION_FULL;
            return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
        }
        default:
            if (BPF_MISCOP(step.code) == BPF_TAX)
                machine.x = machine.a;
            else
                machine.a = machine.x;
        }
    }
    return true;
}

static bool allows_runtime(const struct sock_fprog *program)
{
    /* With the arguments that filters are apt to look at. */
    static const struct {
        uint32_t number, arguments[4];
    } calls[] = {
        {SYS_futex, {0, FUTEX_WAIT}},
        {SYS_futex, {0, FUTEX_WAKE}},
        {SYS_futex, {0, FUTEX_WAIT_PRIVATE}},
        {SYS_futex, {0, FUTEX_WAKE_PRIVATE}},
        {SYS_mmap, {0, 0, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS}},
        {SYS_madvise, {0, 0, MADV_DONTDUMP}},
        {SYS_madvise, {0, 0, MADV_DONTNEED}},
        {SYS_arch_prctl, {ARCH_SET_GS}},
        {SYS_prctl, {PR_SET_PTRACER}},
        {SYS_mremap, {0}},
        {SYS_munmap, {0}},
        {SYS_sched_yield, {0}},
        {SYS_rt_sigprocmask, {0}},
        {SYS_rt_sigaction, {0}},
        {SYS_rt_sigreturn, {0}},
        {SYS_rt_tgsigqueueinfo, {0}},
        {SYS_sigaltstack, {0}},
        {SYS_getpid, {0}},
        {SYS_gettid, {0}},
        {SYS_geteuid, {0}},
        {SYS_tkill, {0}},
        {SYS_newfstatat, {0}},
        {SYS_getxattr, {0}},
        {SYS_memfd_create, {0}},
        {SYS_close, {0}},
    };
    for (unsigned i = 0; i < sizeof calls / sizeof *calls; i++) {
        struct seccomp_data call = {.nr = (int)calls[i].number,
                                    .arch = AUDIT_ARCH_X86_64,
                                    .instruction_pointer = (uint64_t)gate_syscall};
        for (unsigned j = 0; j < 4; j++)
            call.args[j] = calls[i].arguments[j];
        if (!allows(program, &call))
            return false;
    }
    return true;
}

struct gate_result call_seccomp(struct thread *thread)
{
    bool by_prctl = (uint32_t)thread->registers.general[REGISTER_RAX] == SYS_prctl;
    uint32_t mode = (uint32_t)syscall_argument(thread, by_prctl);
    bool strict = by_prctl ? mode == SECCOMP_MODE_STRICT
                           : mode == SECCOMP_SET_MODE_STRICT && syscall_argument(thread, 1) == 0;
    bool filter = mode == (by_prctl ? SECCOMP_MODE_FILTER : SECCOMP_SET_MODE_FILTER);
    struct sock_fprog program;
    signals_hold(thread);
    if (strict ||
        (filter && !copy_guest(&program, (const void *)syscall_argument(thread, 2), sizeof program) &&
         !allows_runtime(&program)))
        return syscall_decline(thread, NATIVE_SECCOMP);
    return gate_call(&thread->registers);
}
