/* sandbox.c: a seccomp filter binds the runtime too. If it lets through the few calls that the runtime makes
 * for itself, recording goes on; otherwise the process goes native just before it installs the filter. The
 * filter is never changed. */
#include "guest/abi/filter.h"
#include "guest/runtime/runtime.h"

#include <linux/prctl.h>
#include <linux/seccomp.h>

static bool injection_is_forbidden, may_trap;

bool sandbox_forbids_injection(void)
{
    return injection_is_forbidden;
}

bool sandbox_may_trap(void)
{
    return may_trap;
}

static bool step_may_trap(struct sock_filter step)
{
    return BPF_CLASS(step.code) == BPF_RET &&
           (BPF_RVAL(step.code) == BPF_A || (step.k & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_TRAP);
}

/* The kernel will refuse a filter that cannot be read. */
static enum filter_verdict judge(const void *address)
{
    struct sock_fprog program;
    struct sock_filter steps[BPF_MAXINSNS];
    if (copy_guest(&program, address, sizeof program) || program.len > BPF_MAXINSNS ||
        copy_guest(steps, program.filter, program.len * sizeof *steps))
        return FILTER_HARMLESS;
    for (unsigned i = 0; i < program.len; i++)
        may_trap |= step_may_trap(steps[i]);
    return filter_judge(steps, program.len);
}

struct gate_result call_seccomp(struct thread *thread)
{
    bool by_prctl = (uint32_t)thread->registers.general[REGISTER_RAX] == SYS_prctl;
    uint32_t mode = (uint32_t)syscall_argument(thread, by_prctl);
    bool strict = by_prctl ? mode == SECCOMP_MODE_STRICT
                           : mode == SECCOMP_SET_MODE_STRICT && syscall_argument(thread, 1) == 0;
    bool filter = mode == (by_prctl ? SECCOMP_MODE_FILTER : SECCOMP_SET_MODE_FILTER);
    signals_hold(thread);
    enum filter_verdict verdict = filter ? judge((const void *)syscall_argument(thread, 2)) : FILTER_HARMLESS;
    if (strict || verdict == FILTER_FORBIDS_RUNTIME)
        return syscall_decline(thread, NATIVE_SECCOMP);
    injection_is_forbidden |= verdict == FILTER_FORBIDS_INJECTION;
    return gate_call(&thread->registers);
}
