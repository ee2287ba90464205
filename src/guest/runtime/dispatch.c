/* dispatch.c: every way out of translated code comes here, and every way back starts here. In between, the
 * thread's `registers` are exactly the program's, and its log ends with a whole record. */
#include "guest/runtime/allocator_stop.h"
#include "guest/runtime/branch_fault.h"
#include "guest/runtime/code/region.h"
#include "guest/runtime/code/restore.h"
#include "guest/runtime/code/table.h"
#include "guest/runtime/core/assertion.h"
#include "guest/runtime/core/channel.h"
#include "guest/runtime/core/entry.h"
#include "guest/runtime/core/lock.h"
#include "guest/runtime/data/pieces.h"
#include "guest/runtime/data/strings.h"
#include "guest/runtime/log/log.h"
#include "guest/runtime/log/ring.h"
#include "guest/runtime/lookup.h"
#include "guest/runtime/native.h"
#include "guest/runtime/signals/delivery.h"
#include "guest/runtime/signals/halt.h"
#include "guest/runtime/signals/mask.h"
#include "guest/runtime/syscalls/syscall.h"
#include "guest/runtime/windows/awaited.h"
#include "guest/runtime/windows/heap.h"
#include "guest/runtime/windows/hook.h"
#include "guest/runtime/windows/switch.h"
#include "guest/runtime/windows/window.h"

static void exchange_with_spill(struct guest_thread *thread, unsigned number, uint64_t value)
{
    thread->spill[number] = thread->registers.general[number];
    thread->registers.general[number] = value;
}

static void prepare_to_resume(struct guest_thread *thread, struct code_target code)
{
    ASSERT(!thread->pending_count || signals_are_held(thread));
    if (thread->hook_progress.hooked_pc == thread->registers.pc)
        code = lookup_behind_hooks(code);
    thread->hook_progress.hooked_pc = 0;
    heap_prepare_to_resume(thread);
    log_publish(thread);
    ring_arm(thread, window_limit(thread));
    exchange_with_spill(thread, REGISTER_R11,
                        logs_instructions(thread)
                            ? (uint64_t)log_cursor(thread)
                            : (COUNT_BASE + thread->count) << COUNT_SHIFT | thread->depth);
    uint64_t r10 = thread->registers.general[REGISTER_R10];
    exchange_with_spill(thread, REGISTER_R10, code.is_entry ? thread->registers.pc : r10);
    thread->spill[REGISTER_RCX] = thread->registers.general[REGISTER_RCX];
    thread->resume = code.address;
}

static bool needs_attention(struct guest_thread *thread)
{
    return signals_are_held(thread) || thread_slot(thread)->attention || ring_buffer_is_full(thread) ||
           halt_is_due(thread->process) || thread->process->leaving;
}

static void attend(struct guest_thread *thread)
{
    uint32_t attention = atomic_exchange(&thread_slot(thread)->attention, 0);
    if ((attention & ATTENTION_LEAVE) || thread->process->leaving)
        native_leave(thread);
    if (attention & ATTENTION_REVIEW)
        regions_review(thread);
    if ((attention & ATTENTION_SUBMIT) || ring_buffer_is_full(thread)) {
        ring_submit_buffer(thread);
        ring_open_buffer(thread);
    }
    if (halt_is_due(thread->process))
        halt_wait(thread);
    if (mask_waiting(thread))
        signals_hold(thread);
    if (signals_are_held(thread)) {
        signals_deliver(thread);
        signals_release(thread);
    }
}

/* Alignment checks fault on the log's stores too. Stepping over those takes two signals. */
static bool can_follow_flags(const struct guest_thread *thread, uint64_t flags)
{
    if (!(flags & (FLAG_TRAP | FLAG_ALIGNMENT_CHECK)))
        return true;
    return !(flags & FLAG_TRAP) && !(mask_parked(thread) & (signal_bit(SIGBUS) | signal_bit(SIGTRAP))) &&
           !thread->process->leaving;
}

static noreturn void run(struct guest_thread *thread, bool direct)
{
    for (;; direct = false) {
        if (!can_follow_flags(thread, thread->registers.flags))
            channel_request_native(thread, NATIVE_TRAP_FLAG);
        if (needs_attention(thread)) {
            attend(thread);
            continue;
        }
        if (!window_follow(thread))
            continue;
        struct code_target code = lookup_code(thread, direct);
        if (code.address && signals_are_held(thread) && !thread->pending_count)
            signals_release(thread);
        if (code.address && !(thread_slot(thread)->attention & ATTENTION_REVIEW)) {
            prepare_to_resume(thread, code);
            resume_translated();
        }
    }
}

noreturn void thread_run(struct guest_thread *thread)
{
    if (thread->noted_call.slot) /* After a fault. */
        awaited_adopt_noted(thread);
    run(thread, false);
}

/* Returns whether the broken-off instruction did anything, and counts its accesses. `left` is as STOP_PARTIAL
 * says. Where nothing is counted, the record's last two values tell. */
static bool settle_partial(struct guest_thread *thread, const struct restore_point *point,
                           const struct stop *stop, uint64_t left)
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
    memcpy(values, log_cursor(thread) + LOG_HEADER_BYTES + (point->value_count - 2UL) * LOG_VALUE_BYTES,
           sizeof values);
    return values[0] != values[1];
}

/* Goes back to the popf, with the registers as they came, unless its flags cannot be followed. */
static void try_popf(struct guest_thread *thread, const struct stop *stop)
{
    const uint8_t *popped = (const uint8_t *)thread->registers.general[REGISTER_RSP];
    if (!can_follow_flags(thread, (popped[1] << 8 & FLAG_TRAP) | FLAG_ALIGNMENT_CHECK))
        return;
    thread->resume = (uint64_t)(stop + 1);
    resume_translated();
}

/* Goes back into the block, with the registers as they came, if the stop was only for a time stamp. */
static void try_stamp(struct guest_thread *thread, const struct restore_point *point, const struct stop *stop)
{
    if (signals_are_held(thread) || point->bias ||
        !ring_stamp_if_due(thread, &thread->registers.general[point->cursor]))
        return;
    thread->resume = (uint64_t)(stop + 1);
    resume_translated();
}

static void forget_entry(struct guest_thread *thread, uint64_t guest_pc)
{
    space_lock(thread);
    table_remove(guest_pc, guest_pc + 1);
    space_unlock();
}

/* The return goes on as translated code would have done it. */
static void stop_at_return(struct guest_thread *thread)
{
    hooks_return(thread);
    if (needs_attention(thread) || !window_follow(thread))
        thread_run(thread);
    prepare_to_resume(thread, (struct code_target){(uint64_t)enter_table, true});
}

/* The block has been left, and its record is whole. */
static void stop_between_blocks(struct guest_thread *thread, const struct stop *stop)
{
    restore_cursor(thread, thread->registers.general[REGISTER_R11]);
    thread->registers.general[REGISTER_R11] = thread->spill[REGISTER_R11];
    if ((uintptr_t)stop <= AWAITED_RETURN && branch_fault_take(thread))
        thread_run(thread);
    log_publish(thread);
    if ((uintptr_t)stop == STALE_ENTRY)
        forget_entry(thread, thread->registers.pc);
    if ((uintptr_t)stop == AWAITED_RETURN) {
        stop_at_return(thread);
        return;
    }
    if ((uintptr_t)stop <= AWAITED_RETURN)
        thread_run(thread);
    thread->registers.pc = stop_block_map(stop)->pc + (uint64_t)stop->target_offset;
    if (config.logs_data && stop->reason != STOP_LINK)
        pieces_serve_request(thread, true);
    if (stop->reason == STOP_SWITCH)
        switch_after_load(thread, stop->exit);
    if (stop->reason == STOP_VARYING)
        thread->count += window_varying_units(thread, (const struct variance *)(stop + 1));
    run(thread, stop->reason == STOP_LINK);
}

/* The block has just passed its safe point, and goes on. If a signal were delivered first, the hook would run
 * twice. */
static void stop_at_hook(struct guest_thread *thread, const struct hook *hook)
{
    if (!logs_instructions(thread)) /* Its safe points do not look at the buffer. */
        ring_make_room(thread);
    if (!hook_run(thread, hook))
        thread_run(thread);
    if (signals_are_held(thread) && !thread->pending_count)
        signals_release(thread);
    prepare_to_resume(thread, (struct code_target){(uint64_t)(hook + 1), false});
}

/* The block goes on, though perhaps in another buffer. */
static void stop_at_string(struct guest_thread *thread, const struct string_stop *string)
{
    string_run(thread, string);
    thread->hook_progress.hooked_pc = 0;
    if (signals_are_held(thread) && !thread->pending_count)
        signals_release(thread);
    prepare_to_resume(thread, (struct code_target){(uint64_t)(string + 1), false});
}

/* The block goes on with the registers as they came. */
static void stop_at_lanes(struct guest_thread *thread, const struct lanes_stop *lanes)
{
    pieces_stage_lanes(thread, lanes);
    thread->resume = (uint64_t)(lanes + 1);
}

/* Without a stop, the branch table had no entry for the pc. Hooks and awaited returns are frequent, and
 * skip the lookup. */
void thread_stop(struct guest_thread *thread, const struct stop *stop)
{
    if (allocator_stop_try(thread, stop))
        return;
    if (thread->noted_call.slot)
        awaited_adopt_noted(thread);
    if ((uintptr_t)stop <= AWAITED_RETURN || stop->reason == STOP_LINK || stop->reason == STOP_SWITCH ||
        stop->reason == STOP_VARYING || stop->reason == STOP_DATA) {
        stop_between_blocks(thread, stop);
        return;
    }
    if (stop->reason == STOP_LANES) {
        stop_at_lanes(thread, (const struct lanes_stop *)(stop + 1));
        return;
    }
    if (stop->reason == STOP_FLAGS)
        try_popf(thread, stop);
    const struct block_map *map = stop_block_map(stop);
    const struct restore_point *point = &block_map_points(map)[stop->point];
    if (stop->reason == STOP_CHECK)
        try_stamp(thread, point, stop);
    uint64_t rcx = thread->registers.general[REGISTER_RCX];
    restore_at_point(thread, map, point);
    if (stop->reason == STOP_HOOK) {
        stop_at_hook(thread, (const struct hook *)(stop + 1));
        return;
    }
    if (stop->reason == STOP_STRING) {
        stop_at_string(thread, (const struct string_stop *)(stop + 1));
        return;
    }
    if (stop->reason == STOP_SYSCALL && !needs_attention(thread)) {
        syscall_run(thread, map, point, stop);
        thread_run(thread);
    }
    const struct restore_point *cut =
        stop->reason == STOP_PARTIAL && !settle_partial(thread, point, stop, rcx) ? point - 1 : point;
    thread->count += (uint64_t)(cut->units - point->units);
    log_cut(thread, map, cut);
    if (stop->reason == STOP_PARTIAL)
        pieces_serve_request(thread, cut == point);
    log_publish(thread);
    if (stop->reason == STOP_FLAGS)
        channel_request_native(thread, NATIVE_TRAP_FLAG);
    if (stop->reason == STOP_CHANGED) {
        forget_entry(thread, map->pc);
        thread_slot(thread)->changed_block = map->log_id;
    }
    thread_run(thread);
}
