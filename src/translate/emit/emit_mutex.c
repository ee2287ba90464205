/* emit_mutex.c: logs the calls that take and release a mutex, as the runtime would, but without a stop. The
 * runtime's enter_return logs the result. No flag changes. */
#include "model/log.h"
#include "model/sync_calls.h"
#include "translate/emit/emit.h"

enum { EVENT_WORDS = 1 + sizeof(struct sync_event) / LOG_VALUE_BYTES, TICKS_WORD = 0, CALL_WORD, MUTEX_WORD };

/* All but the time. rcx is 0. */
static void fill_event(struct emitter *emitter, const struct hook *hook)
{
    struct section *hot = &emitter->hot;
    asm_store_immediate(hot, LOG_HEADER_BYTES, at_register(CURSOR_HOME, 0),
                        log_event_header(EVENT_SYNC, EVENT_WORDS));
    asm_store_immediate(hot, 8, emit_value_slot(emitter, CALL_WORD), hook->detail);
    asm_store(hot, 8, emit_value_slot(emitter, MUTEX_WORD), REGISTER_RDI);
    for (unsigned word = MUTEX_WORD + 1; word < EVENT_WORDS; word++)
        asm_store(hot, 8, emit_value_slot(emitter, word), REGISTER_RCX);
}

/* If another call is awaited already, the runtime has to keep both. */
static void log_locking(struct emitter *emitter, const struct hook *hook, struct hook_ways *ways)
{
    struct section *hot = &emitter->hot;
    asm_load(hot, 8, REGISTER_RCX, at_thread(THREAD_AWAITED));
    emit_stop_unless_rcx_is_0(emitter, hook, ways);
    fill_event(emitter, hook);
    asm_store(hot, 8, emit_value_slot(emitter, TICKS_WORD), REGISTER_RCX);
    asm_store(hot, 8, at_thread(THREAD_NOTED_CALL + CALL_ARGUMENTS), REGISTER_RDI);
    emit_note_call(emitter, hook, RESULT_OF_LOCK);
}

static void log_unlocking(struct emitter *emitter, const struct hook *hook)
{
    asm_move_immediate(&emitter->hot, REGISTER_RCX, 0);
    fill_event(emitter, hook);
    emit_read_ticks(emitter, &emitter->hot, emit_value_slot(emitter, TICKS_WORD), false);
}

bool emit_mutex_hook(struct emitter *emitter, const struct hook *hook)
{
    if (hook->kind != HOOK_SYNC || !hook->when_ordered || emitter->request->style.silent ||
        hook->detail != (hook->awaited ? SYNC_MUTEX_LOCK : SYNC_MUTEX_UNLOCK))
        return false;
    struct section *hot = &emitter->hot;
    emit_borrow(emitter, REGISTER_RCX);
    asm_load(hot, 8, REGISTER_RCX, at_thread(THREAD_ORDERED));
    struct hook_ways ways = {.to_end = asm_jrcxz(hot)};
    if (hook->awaited)
        log_locking(emitter, hook, &ways);
    else
        log_unlocking(emitter, hook);
    asm_lea(hot, 8, CURSOR_HOME, emit_value_slot(emitter, EVENT_WORDS));
    emit_end_of_hook(emitter, &ways);
    return true;
}
