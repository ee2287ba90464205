/* emit_heap.c: does without a stop what the runtime's heap_enter does for the commonest calls: it notes a
 * call that allocates, and logs one that frees. */
#include "model/log.h"
#include "translate/emit/emit.h"

enum { RELEASE_WORDS = 1 + sizeof(struct release_event) / LOG_VALUE_BYTES };
enum { TICKS_WORD, ADDRESS_WORD, SIZE_WORD };

#define LATEST_FREE(field) at_thread(THREAD_LATEST_FREE + offsetof(struct freeing_call, field))

/* A reallocation is noted only if it has no old block. */
static void note_allocating(struct emitter *emitter, const struct hook *hook, struct hook_ways *ways)
{
    struct section *hot = &emitter->hot;
    bool reallocates = hook->detail == HEAP_REALLOC;
    asm_load(hot, 8, REGISTER_RCX, at_thread(THREAD_AWAITED));
    if (reallocates) {
        uint32_t is_alone = asm_jrcxz(hot);
        ways->to_stop[ways->stop_count++] = asm_short_jump(hot);
        asm_aim_short(hot, is_alone, hot->size);
        asm_move(hot, 8, REGISTER_RCX, REGISTER_RDI);
    }
    emit_stop_unless_rcx_is_0(emitter, hook, ways);
    asm_store(hot, 8, LATEST_FREE(address), REGISTER_RCX);
    if (reallocates)
        asm_store(hot, 8, at_thread(THREAD_NOTED_CALL + CALL_ARGUMENTS), REGISTER_RCX);
    asm_store(hot, 8, at_thread(THREAD_NOTED_CALL + CALL_ARGUMENTS + sizeof(uint64_t)),
              reallocates ? REGISTER_RSI : REGISTER_RDI);
    emit_note_call(emitter, hook, RESULT_OF_ALLOCATOR + heap_allocator(hook->detail));
}

/* The runtime decides whether a second call for one block is part of the first. */
static void log_freeing(struct emitter *emitter, const struct hook *hook, struct hook_ways *ways)
{
    struct section *hot = &emitter->hot;
    asm_move(hot, 8, REGISTER_RCX, REGISTER_RDI);
    ways->to_end = asm_jrcxz(hot);
    asm_load(hot, 8, REGISTER_RCX, at_thread(THREAD_HEAP_IS_PLAIN));
    emit_stop_if_rcx_is_0(emitter, ways);
    asm_load(hot, 8, REGISTER_RCX, LATEST_FREE(address));
    asm_not(hot, REGISTER_RCX);
    asm_lea(hot, 8, REGISTER_RCX, (struct location){1, REGISTER_RCX, REGISTER_RDI, 0, REGISTER_ZERO, false});
    emit_stop_if_rcx_is_0(emitter, ways);
    asm_load(hot, 8, REGISTER_RCX, at_thread(THREAD_AWAITED));
    emit_stop_unless_rcx_is_0(emitter, hook, ways);

    asm_store_immediate(hot, LOG_HEADER_BYTES, at_register(CURSOR_HOME, 0),
                        log_event_header(EVENT_RELEASE, RELEASE_WORDS));
    asm_store(hot, 8, emit_value_slot(emitter, TICKS_WORD), REGISTER_RCX);
    asm_store(hot, 8, emit_value_slot(emitter, ADDRESS_WORD), REGISTER_RDI);
    asm_store(hot, 8, emit_value_slot(emitter, SIZE_WORD), REGISTER_RCX);
    emit_load_return_address(emitter);
    asm_store(hot, 8, LATEST_FREE(call.return_pc), REGISTER_RCX);
    asm_store(hot, 8, LATEST_FREE(call.slot), REGISTER_RSP);
    asm_store(hot, 8, LATEST_FREE(address), REGISTER_RDI);
    emit_guest_address(emitter, hot, REGISTER_RCX, 0);
    asm_store(hot, 8, LATEST_FREE(function), REGISTER_RCX);
    asm_lea(hot, 8, CURSOR_HOME, emit_value_slot(emitter, RELEASE_WORDS));
}

bool emit_heap_hook(struct emitter *emitter, const struct hook *hook)
{
    bool allocates = hook->detail == HEAP_MALLOC || hook->detail == HEAP_NEW || hook->detail == HEAP_REALLOC;
    bool frees = hook->detail == HEAP_FREE && !emitter->request->style.silent;
    if (hook->kind != HOOK_HEAP || hook->bytes || hook->site || !(allocates || frees))
        return false;
    struct hook_ways ways = {0};
    emit_borrow(emitter, REGISTER_RCX);
    (allocates ? note_allocating : log_freeing)(emitter, hook, &ways);
    emit_end_of_hook(emitter, &ways);
    return true;
}
