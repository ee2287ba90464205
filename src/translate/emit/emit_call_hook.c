/* emit_call_hook.c: what the hooks share that do their usual work inline, and stop only for the rest. rcx is
 * borrowed throughout, and no flag changes. jrcxz has no long form, so the stop lies amid the hook:
 *
 *     <tests> ; jrcxz usual ; stop: jmp <the runtime> ; [nothing_to_do: jmp end ;] usual: <work> ; end: */
#include "translate/emit/emit.h"

#include <glib.h>

void emit_stop_if_rcx_is_0(struct emitter *emitter, struct hook_ways *ways)
{
    g_assert(ways->stop_count < MAX_WAYS_TO_STOP);
    ways->to_stop[ways->stop_count++] = asm_jrcxz(&emitter->hot);
}

void emit_stop_unless_rcx_is_0(struct emitter *emitter, const struct hook *hook, struct hook_ways *ways)
{
    struct section *hot = &emitter->hot;
    struct emit_state state = emitter->state;
    uint32_t usual = asm_jrcxz(hot);
    for (unsigned i = 0; i < ways->stop_count; i++)
        asm_aim_short(hot, ways->to_stop[i], hot->size);
    emit_give_back(emitter, UINT16_MAX);
    ways->back = emit_jump_to_hook(emitter, hook);
    emitter->state = state;
    if (ways->to_end) {
        asm_aim_short(hot, ways->to_end, hot->size);
        ways->skip = asm_jump(hot, false);
    }
    asm_aim_short(hot, usual, hot->size);
}

/* If this faults, the runtime drops the fault and goes on behind the hook. */
void emit_load_return_address(struct emitter *emitter)
{
    emit_fault_point(emitter)->is_hooked = true;
    asm_load(&emitter->hot, 8, REGISTER_RCX, at_register(REGISTER_RSP, 0));
}

void emit_note_call(struct emitter *emitter, const struct hook *hook, uint8_t result_event)
{
    struct section *hot = &emitter->hot;
    emit_load_return_address(emitter);
    asm_store(hot, 8, at_thread(THREAD_NOTED_CALL + CALL_RETURN_PC), REGISTER_RCX);
    asm_store(hot, 8, at_thread(THREAD_NOTED_CALL), REGISTER_RSP);
    asm_store_immediate(hot, 4, at_thread(THREAD_NOTED_CALL + offsetof(struct awaited_call, kind)),
                        hook->kind | hook->detail << 8 | result_event << 16);
    asm_lea(hot, 8, REGISTER_RCX, at_register(REGISTER_RSP, sizeof(uint64_t) - 1));
    asm_not(hot, REGISTER_RCX);
    asm_store(hot, 8, at_thread(THREAD_AWAITED), REGISTER_RCX);
}

void emit_end_of_hook(struct emitter *emitter, const struct hook_ways *ways)
{
    if (ways->skip)
        asm_aim(&emitter->hot, ways->skip, emitter->hot.size);
    else if (ways->to_end)
        asm_aim_short(&emitter->hot, ways->to_end, emitter->hot.size);
    emit_give_back(emitter, UINT16_MAX);
    if (ways->back)
        emit_aim_at_hot(emitter, ways->back);
}
