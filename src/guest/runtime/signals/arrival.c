#include "guest/runtime/signals/arrival.h"
#include "guest/runtime/code/arena.h"
#include "guest/runtime/code/restore.h"
#include "guest/runtime/core/assertion.h"
#include "guest/runtime/core/channel.h"
#include "guest/runtime/core/entry.h"
#include "guest/runtime/log/log.h"
#include "guest/runtime/signals/action.h"
#include "guest/runtime/signals/mask.h"

#include <asm/prctl.h>

enum {
    TRAP_GENERAL_PROTECTION = 13,
    TRAP_PAGE_FAULT = 14,
    WRITE_FAULT = 0x2,
    FETCH_FROM_USER_MODE = 0x14, /* A page fault's error code; bit 0 says that the page was present. */
};

/* Codes of si_code. */
enum { SIGBUS_LATE_MEMORY_ERROR = 5, SIGTRAP_PERFORMANCE_EVENT = 6 };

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

/* Beyond 48 bits the processor is asked: a load faults in another way if the address is not canonical. */
bool address_is_canonical(struct guest_thread *thread, uint64_t address)
{
    if (is_always_canonical(address))
        return true;
    signals_hold(thread);
    arrival_of(thread)->access_trap = 0;
    try_load(address & -sizeof address);
    return arrival_of(thread)->access_trap != TRAP_GENERAL_PROTECTION;
}

const struct pending_signal *pending_at(const struct guest_thread *thread, unsigned index)
{
    ASSERT(index < thread->pending_count);
    return &arrival_of(thread)->pending[index];
}

/* Faults go first, as in the kernel; the handlers of the others then interrupt theirs. */
struct pending_signal pending_take(struct guest_thread *thread)
{
    ASSERT(signals_are_held(thread) && thread->pending_count > 0);
    unsigned last = thread->pending_count - 1, chosen = 0;
    for (unsigned i = 0; i <= last; i++)
        if (arrival_of(thread)->pending[i].is_fault)
            chosen = i;
    struct pending_signal pending = arrival_of(thread)->pending[chosen];
    for (unsigned i = chosen; i < last; i++)
        arrival_of(thread)->pending[i] = arrival_of(thread)->pending[i + 1];
    thread->pending_count--;
    return pending;
}

bool pending_has_fault(const struct guest_thread *thread)
{
    for (unsigned i = 0; i < thread->pending_count; i++)
        if (arrival_of(thread)->pending[i].is_fault)
            return true;
    return false;
}

/* Going through the kernel supplies the format of its frames. The signal must not be deferred on its way. */
void signal_raise_fault(struct guest_thread *thread, int code, uint64_t address)
{
    bool page_fault = code != SI_KERNEL && address_is_canonical(thread, address);
    siginfo_t info = {.si_signo = SIGSEGV, .si_code = page_fault ? code : SI_KERNEL};
    info.si_addr = page_fault ? (void *)address : NULL;
    signals_hold(thread);
    uint64_t mask = mask_get(thread), count = thread->pending_count;
    mask_set(thread, mask & ~signal_bit(SIGSEGV));
    signal_queue(thread, &info);
    mask_set(thread, mask);
    if (thread->pending_count == count) { /* An exec by a sharer of the handlers has left it ignored. */
        actions_after_failed_exec(thread->process);
        return;
    }
    struct pending_signal *pending = &arrival_of(thread)->pending[thread->pending_count - 1];
    pending->info = info;
    pending->is_fault = true;
    pending->trap = page_fault ? TRAP_PAGE_FAULT : TRAP_GENERAL_PROTECTION;
    pending->error = page_fault ? FETCH_FROM_USER_MODE | (code == SEGV_ACCERR) : 0;
    if (page_fault)
        pending->fault_address = address;
    else
        pending->branch_target = address;
}

static struct pending_signal *add_pending(struct guest_thread *thread, const siginfo_t *info,
                                          struct kernel_ucontext *context)
{
    const greg_t *saved = context->machine.gregs;
    unsigned place = thread->pending_count < MAX_PENDING ? thread->pending_count++ : MAX_PENDING - 1;
    struct pending_signal *pending = &arrival_of(thread)->pending[place];
    *pending = (struct pending_signal){.info = *info,
                                       .context_flags = (uint32_t)context->flags,
                                       .segments = (uint64_t)saved[REG_CSGSFS],
                                       .error = (uint64_t)saved[REG_ERR],
                                       .trap = (uint32_t)saved[REG_TRAPNO],
                                       .fault_address = (uint64_t)saved[REG_CR2]};
    memcpy(&pending->format, (const uint8_t *)context->machine.fpregs + FRAME_FORMAT_OFFSET,
           sizeof pending->format);
    if (pending->format.features & FEATURE_PROTECTION_KEYS)
        __asm__ volatile("rdpkru" : "=a"(pending->protection_keys) : "c"(0) : "rdx");

    mask_hold_on_return(thread, context);
    thread_slot(thread)->limit = 0;
    return pending;
}

/* Returning from the handler restores the program's vector registers. */
void signal_aim_at_runtime(struct guest_thread *thread, mcontext_t *machine)
{
    machine->gregs[REG_RIP] = (greg_t)enter_anew;
    machine->gregs[REG_RSP] = (greg_t)thread->stack;
    machine->gregs[REG_EFL] &= ~(greg_t)(FLAG_TRAP | FLAG_DIRECTION | FLAG_ALIGNMENT_CHECK);
}

static void take_fault(struct guest_thread *thread, struct pending_signal *pending, mcontext_t *machine,
                       const struct block_map *map, const struct restore_point *point)
{
    pending->is_fault = true;
    if ((greg_t)pending->info.si_addr == machine->gregs[REG_RIP])
        pending->info.si_addr = (void *)(map->pc + (uint64_t)point->pc_offset);
    if (point->is_update && pending->trap == TRAP_PAGE_FAULT)
        pending->error |= WRITE_FAULT;
    if (point->fs_borrowed)
        LINUX(SYS_arch_prctl, ARCH_SET_FS, thread->fs_base);
    if (point->tail_offset) {
        machine->gregs[REG_RIP] = (greg_t)map + point->tail_offset;
        return;
    }
    registers_from_context(&thread->registers, machine);
    restore_at_point(thread, map, point);
    log_cut(thread, map, point);
    signal_aim_at_runtime(thread, machine);
}

noreturn void signal_probe_instruction(struct guest_thread *thread)
{
    struct registers stepping = thread->registers;
    stepping.flags |= FLAG_TRAP;
    signals_hold(thread);
    arrival_of(thread)->probing = true;
    resume_natively(&stepping, NULL);
}

/* The instruction that the decoder does not know has faulted, or has run and trapped. */
static void end_probe(struct guest_thread *thread, const siginfo_t *info, struct kernel_ucontext *context)
{
    arrival_of(thread)->probing = false;
    if (info->si_signo == SIGTRAP)
        channel_request_native(thread, NATIVE_UNKNOWN_INSTRUCTION);
    else
        add_pending(thread, info, context)->is_fault = true;
    registers_from_context(&thread->registers, &context->machine);
    thread->registers.flags &= ~(uint64_t)FLAG_TRAP;
    signal_aim_at_runtime(thread, &context->machine);
}

/* Under the program's alignment checks, our own unaligned accesses are single-stepped without them. Those
 * are the ones with no point, and the comparisons of code. Returns whether the signal was part of that. */
static bool step_over_own_access(struct guest_thread *thread, const siginfo_t *info, mcontext_t *machine,
                                 const struct restore_point *point)
{
    bool starts = info->si_signo == SIGBUS && info->si_code == BUS_ADRALN && (!point || point->is_fetch);
    if (!starts && !arrival_of(thread)->stepping)
        return false;
    arrival_of(thread)->stepping = starts;
    machine->gregs[REG_EFL] ^= FLAG_TRAP | FLAG_ALIGNMENT_CHECK;
    return starts || info->si_signo == SIGTRAP;
}

/* Whether the thread's own instruction or system call has raised the signal, which then can be neither
 * blocked nor ignored. A thread can also queue itself such a signal; that arrives as a system call returns,
 * when rcx holds the pc. */
static bool is_forced(const siginfo_t *info, const mcontext_t *machine)
{
    int number = info->si_signo;
    greg_t pc = machine->gregs[REG_RIP];
    if (info->si_code <= 0 || !(FAULT_SIGNALS & signal_bit(number)) ||
        (number == SIGBUS && info->si_code == SIGBUS_LATE_MEMORY_ERROR) ||
        (number == SIGTRAP && info->si_code == SIGTRAP_PERFORMANCE_EVENT))
        return false;
    return number == SIGSYS ? (greg_t)info->si_call_addr == pc : machine->gregs[REG_RCX] != pc;
}

/* Keeps the thread from sleeping on the signal, and notes one that may have cut a call short. */
static void interrupt_call(struct guest_thread *thread, int number, greg_t *pc)
{
    if (*pc >= (greg_t)call_kernel_test && *pc <= (greg_t)call_kernel_syscall)
        *pc = (greg_t)call_kernel_refuse;
    else if (*pc == (greg_t)call_kernel_syscall + SYSCALL_BYTES && !arrival_of(thread)->call_ending_signal)
        arrival_of(thread)->call_ending_signal = (uint8_t)number;
}

/* Drops the fault that has just come, so that its instruction runs again. */
static void retry_natively(struct guest_thread *thread, enum native_cause cause)
{
    thread->pending_count--;
    channel_request_native(thread, cause);
}

/* The runtime's reads of code stand in for fetches, which a protection key does not stop. */
static void treat_as_fetch(struct guest_thread *thread, struct pending_signal *pending)
{
    pending->is_fault = true;
    pending->error |= FETCH_FROM_USER_MODE;
    if (pending->info.si_signo == SIGSEGV && pending->info.si_code == SEGV_PKUERR)
        retry_natively(thread, NATIVE_UNREADABLE_CODE);
}

/* The stack cannot grow once the address space is used up, and most of that may be the runtime's. */
static bool stack_may_grow_natively(const struct guest_thread *thread, const siginfo_t *info)
{
    enum { NEAR_STACK_BYTES = 64 << 10, GROWTH_BYTES = 64 << 20 };
    uint64_t distance = (uint64_t)info->si_addr - thread->registers.general[REGISTER_RSP];
    if (thread->process->space_limit_bytes == UINT64_MAX || info->si_signo != SIGSEGV ||
        info->si_code != SEGV_MAPERR || distance + NEAR_STACK_BYTES > 2 * (uint64_t)NEAR_STACK_BYTES)
        return false;
    long room = LINUX(SYS_mmap, NULL, GROWTH_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!linux_failed(room))
        LINUX(SYS_munmap, room, GROWTH_BYTES);
    return linux_failed(room);
}

void signal_arrive(int number, siginfo_t *info, struct kernel_ucontext *context)
{
    struct guest_thread *thread = thread_self();
    greg_t *pc = &context->machine.gregs[REG_RIP];
    bool forced = is_forced(info, &context->machine), from_processor = forced && number != SIGSYS;
    interrupt_call(thread, number, pc);
    if (!forced && mask_defer(thread, info))
        return;

    bool in_copy = *pc >= (greg_t)try_copy_access && *pc < (greg_t)try_copy_done;
    if (from_processor && (in_copy || *pc == (greg_t)try_load_access)) {
        arrival_of(thread)->access_trap = (uint8_t)context->machine.gregs[REG_TRAPNO];
        *pc = in_copy ? (greg_t)try_copy_done : (greg_t)try_load_done;
        return;
    }
    if (from_processor && arrival_of(thread)->probing) {
        end_probe(thread, info, context);
        return;
    }
    const struct block_map *map = NULL;
    const struct restore_point *point = from_processor ? arena_find_point((uint64_t)*pc, &map) : NULL;
    if (from_processor && step_over_own_access(thread, info, &context->machine, point))
        return;
    struct pending_signal *pending = add_pending(thread, info, context);
    if (point) {
        take_fault(thread, pending, &context->machine, map, point);
        if (point->is_fetch)
            treat_as_fetch(thread, pending);
        else if (point->code_offset < map->hooks_end) /* A hook has not found its return address. */
            thread->pending_count--;
        else if (!point->tail_offset && stack_may_grow_natively(thread, info))
            retry_natively(thread, NATIVE_SPACE_LIMIT);
    } else if (*pc >= (greg_t)try_fetch && *pc <= (greg_t)try_fetch_access) {
        *pc = (greg_t)try_fetch_done;
        if (from_processor)
            treat_as_fetch(thread, pending);
    } else if (forced && !from_processor) {
        pending->is_fault = true;
    } else if (from_processor && thread->pending_count == MAX_PENDING) {
        context->mask = UINT64_MAX; /* The runtime itself keeps faulting: let the kernel end it. */
    }
}
