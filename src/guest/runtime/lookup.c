#include "guest/runtime/lookup.h"
#include "guest/runtime/code/arena.h"
#include "guest/runtime/code/region.h"
#include "guest/runtime/code/table.h"
#include "guest/runtime/core/channel.h"
#include "guest/runtime/core/entry.h"
#include "guest/runtime/core/lock.h"
#include "guest/runtime/log/log.h"
#include "guest/runtime/signals/access.h"
#include "guest/runtime/signals/arrival.h"
#include "guest/runtime/signals/mask.h"

/* Brings the address space in line with the reply. Returns it, or a stand-in if there is no code to run. */
static struct guest_reply accept(struct guest_thread *thread, struct guest_reply reply)
{
    if (reply.region_end)
        regions_note(&reply);
    if (reply.kind == REPLY_FORGET)
        regions_obey(thread, &reply);
    if (reply.kind != REPLY_CODE)
        return reply;
    if (!arena_map(reply.index, reply.arena_address))
        return channel_ask(thread,
                           (struct guest_request){.kind = REQUEST_REFUSE_ARENA, .index = reply.index});
    const struct offer *offers = thread_slot(thread)->offers;
    for (const struct offer *offer = offers; offer < offers + reply.offer_count; offer++)
        table_insert(thread, reply.region_start + offer->pc_offset, reply.arena_address + offer->code_offset);
    if (reply.is_entry && !table_insert(thread, thread->registers.pc, reply.code))
        reply.kind = REPLY_REFUSED;
    return reply;
}

/* Copies the code from the pc on, but from no page beyond that of `needed`. Returns how many bytes; 0 if the
 * thread has a signal to see to. The access may wait for the program's userfaultfd handler, which needs the
 * lock for its own code, so the lock is let go meanwhile. */
static uint32_t take_sample(struct guest_thread *thread, uint64_t needed)
{
    uint64_t start = thread->registers.pc, size = page_end(needed) - start, before = regions_version();
    size = size < CODE_SAMPLE_BYTES ? size : CODE_SAMPLE_BYTES;
    space_unlock();
    try_fetch(needed);
    signals_hold(thread);
    if (thread->pending_count || (thread_slot(thread)->attention & ATTENTION_LEAVE) ||
        guest_copy(thread, thread_slot(thread)->sample, (const void *)start, size))
        size = 0;
    space_lock(thread);
    return regions_version() == before ? (uint32_t)size : 0;
}

/* With the lock. */
static struct guest_reply ask_for_code(struct guest_thread *thread, struct guest_request request)
{
    struct guest_reply reply;
    do {
        regions_make_room(thread);
        reply = accept(thread, channel_ask(thread, request));
    } while (reply.kind == REPLY_SAMPLE && (request.sample_bytes = take_sample(thread, reply.address)));
    return reply;
}

struct code_target lookup_code(struct guest_thread *thread, bool direct)
{
    uint64_t guest_pc = thread->registers.pc;
    uint64_t entry = direct || thread_slot(thread)->changed_block ? 0 : table_find(thread, guest_pc);
    if (entry)
        return (struct code_target){entry, true};

    struct guest_request request = {
        .kind = REQUEST_TRANSLATE, .index = table_mode(thread), .address = guest_pc, .flag = direct};
    log_stamp(thread);
    space_lock(thread);
    struct guest_reply reply = ask_for_code(thread, request);
    space_unlock();
    log_stamp(thread);

    switch (reply.kind) {
    case REPLY_CODE:
        return (struct code_target){reply.code, reply.is_entry};
    case REPLY_UNMAPPED:
    case REPLY_FORBIDDEN:
        signal_raise_fault(thread, reply.kind == REPLY_UNMAPPED ? SEGV_MAPERR : SEGV_ACCERR, reply.address);
        break;
    case REPLY_UNKNOWN:
        signal_probe_instruction(thread);
    case REPLY_UNSUPPORTED:
        channel_request_native(thread, NATIVE_UNSUPPORTED_INSTRUCTION);
        break;
    case REPLY_REFUSED:
        channel_request_native(thread, NATIVE_RESOURCES);
        break;
    default:
        break;
    }
    return (struct code_target){0, false};
}

struct code_target lookup_behind_hooks(struct code_target code)
{
    uint64_t start = 0;
    const struct block_map *map = arena_find_block(code.address, &start);
    return map && map->hooks_end ? (struct code_target){start + map->hooks_end, false} : code;
}
