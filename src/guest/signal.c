/* signal.c: receives signals from the kernel, on the thread's own signal stack.
 *
 * A fault in translated code is turned into the program's exact state at once. Any other signal is noted,
 * and holds the rest back until the thread reaches a safe point or a system call and delivers it. */
#include "guest/runtime.h"

#include <asm/prctl.h>

enum {
    TRAP_GENERAL_PROTECTION = 13,
    TRAP_PAGE_FAULT = 14,
    FETCH_FROM_USER_MODE = 0x14, /* A page fault's error code; bit 0 says that the page was present. */
};

#define NO_MASK UINT64_MAX /* No real mask blocks SIGKILL. */

/* The kernel ends a process that faults with the signal blocked, so these stay open. */
uint64_t signals_holding_mask(void)
{
    return ~(signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) | signal_bit(SIGFPE) |
             signal_bit(SIGTRAP) | signal_bit(SIGSYS));
}

static const uint8_t context_index[16] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                          REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                          REG_R12, REG_R13, REG_R14, REG_R15};

void registers_from_context(struct registers *registers, const mcontext_t *machine)
{
    for (unsigned i = 0; i < 16; i++)
        registers->general[i] = (uint64_t)machine->gregs[context_index[i]];
    registers->flags = (uint64_t)machine->gregs[REG_EFL];
    registers->pc = (uint64_t)machine->gregs[REG_RIP];
}

void registers_to_context(mcontext_t *machine, const struct registers *registers)
{
    for (unsigned i = 0; i < 16; i++)
        machine->gregs[context_index[i]] = (greg_t)registers->general[i];
    machine->gregs[REG_EFL] = (greg_t)registers->flags;
    machine->gregs[REG_RIP] = (greg_t)registers->pc;
}

/* `mask_in_transit` has the program's mask for a signal that arrives half way through these two. */
void signals_hold(struct thread *thread)
{
    uint64_t holding = signals_holding_mask();
    LINUX(SYS_rt_sigprocmask, SIG_SETMASK, &holding, &thread->mask_in_transit, SIGNAL_SET_BYTES);
    if (!thread->held)
        thread->mask = thread->mask_in_transit;
    thread->held = true;
    thread->mask_in_transit = NO_MASK;
}

void signals_release(struct thread *thread)
{
    uint64_t mask = thread->mask & ~signal_bit(SIGKILL);
    thread->mask_in_transit = mask;
    thread->held = false;
    if (thread->pending_count)
        thread->held = true;
    else
        LINUX(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, SIGNAL_SET_BYTES);
    thread->mask_in_transit = NO_MASK;
}

void signals_block_all(void)
{
    uint64_t all = UINT64_MAX;
    LINUX(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, SIGNAL_SET_BYTES);
}

/* Many sandboxes allow only the second call. */
void signal_queue(struct thread *thread, const siginfo_t *info)
{
    long pid = LINUX(SYS_getpid);
    if (LINUX(SYS_rt_tgsigqueueinfo, pid, thread->tid, info->si_signo, info) < 0)
        LINUX(SYS_tgkill, pid, thread->tid, info->si_signo);
}

/* Going through the kernel supplies the format of its frames. */
void signal_raise_fault(struct thread *thread, int code, uint64_t address)
{
    bool canonical = (int64_t)(address << 16) >> 16 == (int64_t)address;
    bool page_fault = code != SI_KERNEL && canonical;
    siginfo_t info = {.si_signo = SIGSEGV, .si_code = page_fault ? code : SI_KERNEL};
    info.si_addr = page_fault ? (void *)address : NULL;
    signals_hold(thread);
    signal_queue(thread, &info);
    if (!thread->pending_count)
        return;
    struct pending *pending = &thread->pending[thread->pending_count - 1];
    pending->info = info;
    pending->is_fault = true;
    pending->trap = page_fault ? TRAP_PAGE_FAULT : TRAP_GENERAL_PROTECTION;
    pending->error = page_fault ? FETCH_FROM_USER_MODE | (code == SEGV_ACCERR) : 0;
    if (page_fault)
        pending->fault_address = address;
}

static struct pending *add_pending(struct thread *thread, const siginfo_t *info,
                                   struct kernel_ucontext *context)
{
    const greg_t *saved = context->machine.gregs;
    unsigned place = thread->pending_count < MAX_PENDING ? thread->pending_count++ : MAX_PENDING - 1;
    struct pending *pending = &thread->pending[place];
    *pending = (struct pending){.info = *info,
                                .context_flags = context->flags,
                                .segments = (uint64_t)saved[REG_CSGSFS],
                                .error = (uint64_t)saved[REG_ERR],
                                .trap = (uint64_t)saved[REG_TRAPNO],
                                .fault_address = (uint64_t)saved[REG_CR2]};
    memcpy(&pending->format, (const uint8_t *)context->machine.fpregs + FRAME_FORMAT_OFFSET,
           sizeof pending->format);
    if (pending->format.features & FEATURE_PROTECTION_KEYS)
        __asm__ volatile("rdpkru" : "=a"(pending->protection_keys) : "c"(0) : "rdx");

    if (!thread->held)
        thread->mask = thread->mask_in_transit != NO_MASK ? thread->mask_in_transit : context->mask;
    thread->held = true;
    context->mask = signals_holding_mask();
    thread_slot(thread)->limit = 0;
    return pending;
}

/* Returning from the handler restores the program's vector registers. */
void signal_aim_at_runtime(struct thread *thread, mcontext_t *machine)
{
    machine->gregs[REG_RIP] = (greg_t)enter_anew;
    machine->gregs[REG_RSP] = (greg_t)thread->stack;
    machine->gregs[REG_EFL] &= ~(greg_t)(FLAG_TRAP | FLAG_DIRECTION | FLAG_ALIGNMENT_CHECK);
}

static void take_fault(struct thread *thread, struct pending *pending, mcontext_t *machine,
                       const struct block_map *map, const struct point *point)
{
    pending->is_fault = true;
    if ((greg_t)pending->info.si_addr == machine->gregs[REG_RIP])
        pending->info.si_addr = (void *)(map->pc + (uint64_t)point->pc_offset);
    if (point->fs_borrowed)
        LINUX(SYS_arch_prctl, ARCH_SET_FS, thread->fs_base);
    if (point->tail_offset) {
        machine->gregs[REG_RIP] = (greg_t)map + point->tail_offset;
        return;
    }
    registers_from_context(&thread->registers, machine);
    thread_rewind(thread, map, point);
    log_cut(thread, map, point);
    signal_aim_at_runtime(thread, machine);
}

/* The instruction that the decoder does not know has faulted, or has run and trapped. */
static void end_probe(struct thread *thread, const siginfo_t *info, struct kernel_ucontext *context)
{
    thread->probing = false;
    if (info->si_signo == SIGTRAP)
        native_request(thread, NATIVE_UNKNOWN_INSTRUCTION);
    else
        add_pending(thread, info, context)->is_fault = true;
    registers_from_context(&thread->registers, &context->machine);
    thread->registers.flags &= ~(uint64_t)FLAG_TRAP;
    signal_aim_at_runtime(thread, &context->machine);
}

/* Under the program's alignment checks, our own unaligned accesses are single-stepped without them. Those
 * are the ones with no point, and the comparisons of code. Returns whether the signal was part of that. */
static bool step_over_own_access(struct thread *thread, const siginfo_t *info, mcontext_t *machine,
                                 const struct point *point)
{
    bool starts = info->si_signo == SIGBUS && info->si_code == BUS_ADRALN && (!point || point->flags_in_rax);
    if (!starts && !thread->stepping)
        return false;
    thread->stepping = starts;
    machine->gregs[REG_EFL] ^= FLAG_TRAP | FLAG_ALIGNMENT_CHECK;
    return starts || info->si_signo == SIGTRAP;
}

void signal_arrive(int number, siginfo_t *info, struct kernel_ucontext *context)
{
    struct thread *thread;
    __asm__("mov %%gs:%c1, %0" : "=r"(thread) : "i"(THREAD_SELF));
    greg_t *pc = &context->machine.gregs[REG_RIP];
    bool from_processor = info->si_code > 0 && !(signals_holding_mask() & signal_bit(number));

    bool in_copy = *pc == (greg_t)copy_guest_access;
    if (from_processor && (in_copy || *pc == (greg_t)peek_guest_access)) {
        *pc = in_copy ? (greg_t)copy_guest_done : (greg_t)peek_guest_done;
        return;
    }
    if (from_processor && thread->probing) {
        end_probe(thread, info, context);
        return;
    }
    const struct block_map *map = NULL;
    const struct point *point = from_processor ? code_find_point((uint64_t)*pc, &map) : NULL;
    if (from_processor && step_over_own_access(thread, info, &context->machine, point))
        return;
    struct pending *pending = add_pending(thread, info, context);
    if (point) {
        take_fault(thread, pending, &context->machine, map, point);
    } else if (*pc >= (greg_t)gate_test && *pc <= (greg_t)gate_syscall) {
        *pc = (greg_t)gate_refuse;
    } else if (from_processor && thread->pending_count == MAX_PENDING) {
        context->mask = UINT64_MAX; /* The runtime itself keeps faulting: let the kernel end it. */
    }
}
