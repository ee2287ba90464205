#include "guest/runtime/syscalls/sandbox.h"
#include "guest/runtime/core/entry.h"
#include "guest/runtime/signals/access.h"
#include "guest/runtime/signals/mask.h"

#include "guest/abi/filter.h"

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
static enum filter_verdict judge(struct guest_thread *thread, const void *address)
{
    struct sock_fprog program;
    struct sock_filter steps[BPF_MAXINSNS];
    if (guest_copy(thread, &program, address, sizeof program) || program.len > BPF_MAXINSNS ||
        guest_copy(thread, steps, program.filter, program.len * sizeof *steps))
        return FILTER_HARMLESS;
    for (unsigned i = 0; i < program.len; i++)
        may_trap |= step_may_trap(steps[i]);
    return filter_judge(steps, program.len);
}

struct call_result call_seccomp(struct guest_thread *thread)
{
    bool by_prctl = (uint32_t)thread->registers.general[REGISTER_RAX] == SYS_prctl;
    uint32_t mode = (uint32_t)syscall_argument(thread, by_prctl);
    bool strict = by_prctl ? mode == SECCOMP_MODE_STRICT
                           : mode == SECCOMP_SET_MODE_STRICT && syscall_argument(thread, 1) == 0;
    bool filter = mode == (by_prctl ? SECCOMP_MODE_FILTER : SECCOMP_SET_MODE_FILTER);
    signals_hold(thread);
    enum filter_verdict verdict =
        filter ? judge(thread, (const void *)syscall_argument(thread, 2)) : FILTER_HARMLESS;
    if (strict || verdict == FILTER_FORBIDS_RUNTIME)
        return syscall_decline(thread, NATIVE_SECCOMP);
    injection_is_forbidden |= verdict == FILTER_FORBIDS_INJECTION;
    return call_kernel(&thread->registers);
}
