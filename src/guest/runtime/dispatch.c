/* dispatch.c: every way out of translated code comes here, and every way back starts here. In between, the
 * thread's `registers` are exactly the program's, and its log ends with a whole record. */
#include "guest/runtime/branch_fault.h"
#include "guest/runtime/runtime.h"
#include "guest/runtime/syscalls/code_change.h"

static void restore_arithmetic_flags(struct registers *registers)
{
    uint64_t ax = registers->general[REGISTER_RAX];
    registers->flags &= ~(uint64_t)(FLAGS_LAHF | FLAG_OVERFLOW);
    registers->flags |= (ax >> 8 & FLAGS_LAHF) | (ax & 1 ? FLAG_OVERFLOW : 0);
}

static void take_cursor(struct thread *thread, uint64_t cursor)
{
    if (thread->logs) {
        thread->cursor = (uint8_t *)cursor;
    } else {
        thread->count = (cursor >> COUNT_SHIFT) - COUNT_BASE;
        thread->depth = (uint16_t)cursor;
    }
}

void thread_rewind(struct thread *thread, const struct block_map *map, const struct restore_point *point)
{
    struct registers *registers = &thread->registers;
    take_cursor(thread, registers->general[point->cursor] - point->bias);
    thread->count += (uint64_t)point->units;
    if (point->flags_in_rax)
        restore_arithmetic_flags(registers);
    for (unsigned spilled = point->spilled; spilled; spilled &= spilled - 1)
        registers->general[__builtin_ctz(spilled)] = thread->spill[__builtin_ctz(spilled)];
    registers->pc = map->pc + (uint64_t)point->pc_offset;
    thread->hooked_pc = point->is_hooked ? registers->pc : 0;
}

static void exchange_with_spill(struct thread *thread, unsigned number, uint64_t value)
{
    thread->spill[number] = thread->registers.general[number];
    thread->registers.general[number] = value;
}

static noreturn void resume(struct thread *thread, struct code code)
{
    if (thread->hooked_pc == thread->registers.pc)
        code = code_skip_hooks(code);
    thread->hooked_pc = 0;
    log_publish(thread);
    log_arm(thread);
    exchange_with_spill(thread, REGISTER_R11,
                        thread->logs ? (uint64_t)thread->cursor
                                     : (COUNT_BASE + thread->count) << COUNT_SHIFT | thread->depth);
    if (code.is_entry) {
        exchange_with_spill(thread, REGISTER_R10, thread->registers.pc);
        exchange_with_spill(thread, REGISTER_RCX, 0);
    }
    thread->resume = code.address;
    resume_translated();
}

static bool needs_attention(struct thread *thread)
{
    return thread->held || thread_slot(thread)->attention || thread->cursor > thread->limit ||
           thread->process->halting || thread->process->leaving;
}

static void attend(struct thread *thread)
{
    uint32_t attention = atomic_exchange(&thread_slot(thread)->attention, 0);
    if ((attention & ATTENTION_LEAVE) || thread->process->leaving)
        native_leave(thread);
    if (attention & ATTENTION_REVIEW)
        code_review(thread);
    if ((attention & ATTENTION_SUBMIT) || thread->cursor > thread->limit) {
        log_submit(thread);
        log_open(thread);
    }
    if (thread->process->halting)
        halt_wait(thread);
    if (mask_has_waiting(thread))
        signals_hold(thread);
    if (thread->held) {
        signals_deliver(thread);
        signals_release(thread);
    }
}

/* Alignment checks fault on the log's stores too. Stepping over those takes two signals. */
static bool can_follow_flags(const struct thread *thread, uint64_t flags)
{
    if (!(flags & (FLAG_TRAP | FLAG_ALIGNMENT_CHECK)))
        return true;
    return !(flags & FLAG_TRAP) && !(thread->faults.parked & (signal_bit(SIGBUS) | signal_bit(SIGTRAP))) &&
           !thread->process->leaving;
}

static noreturn void run(struct thread *thread, bool direct)
{
    for (;; direct = false) {
        if (!can_follow_flags(thread, thread->registers.flags))
            native_request(thread, NATIVE_TRAP_FLAG);
        if (needs_attention(thread)) {
            attend(thread);
            continue;
        }
        if (!window_follow(thread))
            continue;
        struct code code = code_find(thread, direct);
        if (code.address && thread->held && !thread->pending_count)
            signals_release(thread);
        if (code.address && !(thread_slot(thread)->attention & ATTENTION_REVIEW))
            resume(thread, code);
    }
}

noreturn void thread_run(struct thread *thread)
{
    run(thread, false);
}

/* Returns whether the broken-off instruction did anything, and counts its accesses. `left` is as STOP_PARTIAL
 * says. Where nothing is counted, the record's last two values tell. */
static bool settle_partial(struct thread *thread, const struct restore_point *point, const struct stop *stop,
                           uint64_t left)
{
    if (config.schedule.unit) {
        const struct variance *variance = (const struct variance *)(stop + 1);
        if (variance->kind != VARIANCE_REPEAT)
            thread->noted ^= left;
        uint64_t accesses = window_varying_units(thread, variance);
        thread->count += config.schedule.unit == UNIT_ACCESSES ? accesses : 0;
        return accesses > 0;
    }
    uint64_t values[2];
    memcpy(values, thread->cursor + LOG_HEADER_BYTES + (point->value_count - 2UL) * LOG_VALUE_BYTES,
           sizeof values);
    return values[0] != values[1];
}

/* Goes back to the popf, with the registers as they came, unless its flags cannot be followed. */
static void try_popf(struct thread *thread, const struct stop *stop)
{
    const uint8_t *popped = (const uint8_t *)thread->registers.general[REGISTER_RSP];
    if (!can_follow_flags(thread, (popped[1] << 8 & FLAG_TRAP) | FLAG_ALIGNMENT_CHECK))
        return;
    thread->resume = (uint64_t)(stop + 1);
    resume_translated();
}

/* Goes back into the block, with the registers as they came, if the stop was only for a time stamp. */
static void try_stamp(struct thread *thread, const struct restore_point *point, const struct stop *stop)
{
    if (thread->held || point->bias || !log_stamp_if_due(thread, &thread->registers.general[point->cursor]))
        return;
    thread->resume = (uint64_t)(stop + 1);
    resume_translated();
}

static void forget_entry(struct thread *thread, uint64_t guest_pc)
{
    space_lock(thread);
    table_remove(guest_pc, guest_pc + 1);
    space_unlock();
}

static const struct block_map *map_of(const struct stop *stop)
{
    return (const struct block_map *)((const uint8_t *)stop - stop->map_distance);
}

void thread_unwind(struct thread *thread)
{
    frames_unwind(thread);
    hooks_unwind(thread);
}

/* The block has been left, and its record is whole. */
static noreturn void stop_between_blocks(struct thread *thread, const struct stop *stop)
{
    take_cursor(thread, thread->registers.general[REGISTER_R11]);
    thread->registers.general[REGISTER_R11] = thread->spill[REGISTER_R11];
    if ((uintptr_t)stop <= AWAITED_RETURN && branch_fault_take(thread))
        thread_run(thread);
    log_publish(thread);
    if ((uintptr_t)stop == STALE_ENTRY)
        forget_entry(thread, thread->registers.pc);
    if ((uintptr_t)stop == AWAITED_RETURN)
        hooks_return(thread);
    if ((uintptr_t)stop <= AWAITED_RETURN)
        thread_run(thread);
    thread->registers.pc = map_of(stop)->pc + (uint64_t)stop->target_offset;
    if (stop->reason == STOP_SWITCH)
        thread_unwind(thread);
    if (stop->reason == STOP_VARYING)
        thread->count += window_varying_units(thread, (const struct variance *)(stop + 1));
    run(thread, stop->reason == STOP_LINK);
}

/* The block has just passed its safe point, and goes on. If a signal were delivered first, the hook would run
 * twice. */
static noreturn void stop_at_hook(struct thread *thread, const struct hook *hook)
{
    if (!thread->logs) /* Its safe points do not look at the buffer. */
        log_make_room(thread);
    if (!hook_run(thread, hook))
        thread_run(thread);
    if (thread->held && !thread->pending_count)
        signals_release(thread);
    resume(thread, (struct code){(uint64_t)(hook + 1), false});
}

/* Without a stop, the branch table had no entry for the pc. */
noreturn void thread_stop(struct thread *thread, const struct stop *stop)
{
    if ((uintptr_t)stop <= AWAITED_RETURN || stop->reason == STOP_LINK || stop->reason == STOP_SWITCH ||
        stop->reason == STOP_VARYING)
        stop_between_blocks(thread, stop);
    if (stop->reason == STOP_FLAGS)
        try_popf(thread, stop);
    const struct block_map *map = map_of(stop);
    const struct restore_point *point = &block_map_points(map)[stop->point];
    if (stop->reason == STOP_CHECK)
        try_stamp(thread, point, stop);
    uint64_t rcx = thread->registers.general[REGISTER_RCX];
    thread_rewind(thread, map, point);
    if (stop->reason == STOP_HOOK)
        stop_at_hook(thread, (const struct hook *)(stop + 1));
    if (stop->reason == STOP_SYSCALL && !needs_attention(thread))
        syscall_run(thread, map, point, stop);
    const struct restore_point *cut =
        stop->reason == STOP_PARTIAL && !settle_partial(thread, point, stop, rcx) ? point - 1 : point;
    thread->count += (uint64_t)(cut->units - point->units);
    log_cut(thread, map, cut);
    log_publish(thread);
    if (stop->reason == STOP_FLAGS)
        native_request(thread, NATIVE_TRAP_FLAG);
    if (stop->reason == STOP_CHANGED)
        forget_entry(thread, map->pc);
    thread_run(thread);
}
