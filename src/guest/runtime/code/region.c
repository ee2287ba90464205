/* region.c: gets translations from the supervisor, and keeps track of what they were made from.
 *
 * A region is a stretch of the program's code whose blocks may link to each other. Nothing links across
 * regions, so forgetting one only takes its entries out of the branch table. */
#include "guest/runtime/syscalls/code_change.h"

enum { MAX_REGIONS = 4096 };

struct region {
    uint64_t start, end;
    bool has_links;
};

static struct region regions[MAX_REGIONS];
static unsigned region_count;
static uint64_t forgettings;
static bool doubts_forks;
static uint64_t arenas[MAX_ARENAS]; /* Addresses, in the order of mapping. */
static _Atomic unsigned arena_count;

static void forget_regions(struct thread *thread, uint64_t start, uint64_t end, bool unmapping)
{
    bool had_links = false;
    for (unsigned i = 0; i < region_count;) {
        if (regions[i].start >= end || regions[i].end <= start) {
            i++;
            continue;
        }
        table_remove(regions[i].start, regions[i].end);
        had_links |= regions[i].has_links;
        regions[i] = regions[--region_count];
    }
    forgettings++;
    for (struct thread *other = threads; other && had_links; other = other->next)
        thread_kick(other, ATTENTION_LOOK_UP);
    channel_ask(thread, (struct guest_request){
                            .kind = REQUEST_FORGET, .address = start, .end = end, .flag = unmapping});
}

void code_forget(struct thread *thread, uint64_t start, uint64_t end, bool unmapping)
{
    for (unsigned i = 0; i < region_count; i++) {
        if (regions[i].start < end && regions[i].end > start) {
            forget_regions(thread, start, end, unmapping);
            return;
        }
    }
}

void code_forget_changeable(struct thread *thread, uint64_t start)
{
    for (unsigned i = region_count; i-- > 0;)
        if (i < region_count && !regions[i].has_links && regions[i].end > start)
            forget_regions(thread, regions[i].start, regions[i].end, false);
}

static void review(struct thread *thread, bool after_fork)
{
    space_lock(thread);
    struct guest_request request = {.kind = REQUEST_REVIEW, .flag = after_fork};
    for (struct guest_reply reply; (reply = channel_ask(thread, request)).kind == REPLY_FORGET;
         request.flag = false)
        forget_regions(thread, reply.region_start, reply.region_end, false);
    space_unlock();
}

void code_review(struct thread *thread)
{
    review(thread, false);
}

void code_doubt_forks(void)
{
    doubts_forks = true;
}

void code_review_after_fork(struct thread *thread)
{
    if (doubts_forks)
        review(thread, true);
}

static void note_region(const struct guest_reply *reply)
{
    for (unsigned i = region_count; i-- > 0;)
        if (regions[i].start == reply->region_start && regions[i].end == reply->region_end)
            return;
    regions[region_count++] = (struct region){reply->region_start, reply->region_end, reply->has_links};
}

static bool map_arena(uint32_t index, uint64_t address)
{
    for (unsigned i = 0; i < arena_count; i++)
        if (arenas[i] == address)
            return true;
    long reserved = LINUX(SYS_mmap, address, ARENA_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (linux_failed(reserved))
        return false;
    if ((uint64_t)reserved != address ||
        !memory_map_view(runtime_start, arena_file_offset(index), ARENA_BYTES, address)) {
        LINUX(SYS_munmap, reserved, ARENA_BYTES);
        return false;
    }
    arenas[arena_count] = address;
    arena_count++;
    return true;
}

void code_unmap_arenas(void)
{
    while (arena_count > 0)
        LINUX(SYS_munmap, arenas[--arena_count], ARENA_BYTES);
}

unsigned code_arena_count(void)
{
    return arena_count;
}

bool code_overlaps_arena(uint64_t start, uint64_t end)
{
    for (unsigned i = 0; i < arena_count; i++)
        if (start < arenas[i] + ARENA_BYTES && end > arenas[i])
            return true;
    return false;
}

/* Brings the address space in line with the reply. Returns it, or a stand-in if there is no code to run. */
static struct guest_reply accept(struct thread *thread, struct guest_reply reply)
{
    if (reply.region_end)
        note_region(&reply);
    if (reply.kind == REPLY_FORGET)
        forget_regions(thread, reply.region_start, reply.region_end, false);
    if (reply.kind != REPLY_CODE)
        return reply;
    if (!map_arena(reply.index, reply.arena_address))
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
static uint32_t take_sample(struct thread *thread, uint64_t needed)
{
    uint64_t start = thread->registers.pc, size = page_end(needed) - start, before = forgettings;
    size = size < CODE_SAMPLE_BYTES ? size : CODE_SAMPLE_BYTES;
    space_unlock();
    touch_guest(needed);
    signals_hold(thread);
    if (thread->pending_count || (thread_slot(thread)->attention & ATTENTION_LEAVE) ||
        copy_guest(thread_slot(thread)->sample, (const void *)start, size))
        size = 0;
    space_lock(thread);
    return forgettings == before ? (uint32_t)size : 0;
}

/* With the lock. */
static struct guest_reply ask_for_code(struct thread *thread, struct guest_request request)
{
    struct guest_reply reply;
    do {
        if (region_count == MAX_REGIONS)
            forget_regions(thread, 0, UINT64_MAX, false);
        reply = accept(thread, channel_ask(thread, request));
    } while (reply.kind == REPLY_SAMPLE && (request.sample_bytes = take_sample(thread, reply.address)));
    return reply;
}

struct code code_find(struct thread *thread, bool direct)
{
    uint64_t guest_pc = thread->registers.pc;
    uint64_t entry = direct ? 0 : table_find(thread, guest_pc);
    if (entry)
        return (struct code){entry, true};

    struct guest_request request = {
        .kind = REQUEST_TRANSLATE, .index = thread->mode, .address = guest_pc, .flag = direct};
    log_stamp(thread);
    space_lock(thread);
    struct guest_reply reply = ask_for_code(thread, request);
    space_unlock();
    log_stamp(thread);

    switch (reply.kind) {
    case REPLY_CODE:
        return (struct code){reply.code, reply.is_entry};
    case REPLY_UNMAPPED:
    case REPLY_FORBIDDEN:
        signal_raise_fault(thread, reply.kind == REPLY_UNMAPPED ? SEGV_MAPERR : SEGV_ACCERR, reply.address);
        break;
    case REPLY_UNKNOWN:
        native_probe(thread);
    case REPLY_UNSUPPORTED:
        native_request(thread, NATIVE_UNSUPPORTED_INSTRUCTION);
        break;
    case REPLY_REFUSED:
        native_request(thread, NATIVE_RESOURCES);
        break;
    default:
        break;
    }
    return (struct code){0, false};
}

static const struct block_map *map_at(uint64_t arena, const struct arena_entry *entry)
{
    return (const struct block_map *)(arena + entry->map_offset);
}

/* The last block that starts at or before an offset, or has at most that log id; both rise through an arena.
 */
static const struct arena_entry *search_arena(uint64_t arena, uint32_t key, bool by_log_id)
{
    const struct arena_index *index = (const struct arena_index *)arena;
    uint32_t low = 0, high = index->count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        const struct arena_entry *entry = &index->entries[middle];
        if ((by_log_id ? map_at(arena, entry)->log_id : entry->code_offset) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &index->entries[low - 1] : NULL;
}

/* The block that holds `cache_pc`, and where its code starts; or NULL. */
static const struct block_map *find_block(uint64_t cache_pc, uint64_t *start)
{
    for (unsigned i = 0; i < arena_count; i++) {
        const struct arena_entry *entry =
            cache_pc - arenas[i] < ARENA_BYTES
                ? search_arena(arenas[i], (uint32_t)(cache_pc - arenas[i]), false)
                : NULL;
        if (entry) {
            *start = arenas[i] + entry->code_offset;
            return map_at(arenas[i], entry);
        }
    }
    return NULL;
}

const struct restore_point *code_find_point(uint64_t cache_pc, const struct block_map **map)
{
    uint64_t start = 0;
    *map = find_block(cache_pc, &start);
    for (unsigned i = 0; *map && i < (*map)->point_count; i++) {
        const struct restore_point *point = &block_map_points(*map)[i];
        if (point->code_offset != NO_CODE_OFFSET && point->code_offset == cache_pc - start)
            return point;
    }
    return NULL;
}

const struct block_map *code_find_map(uint32_t log_id)
{
    for (unsigned i = 0; i < arena_count; i++) {
        const struct arena_entry *entry = search_arena(arenas[i], log_id, true);
        if (entry && map_at(arenas[i], entry)->log_id == log_id)
            return map_at(arenas[i], entry);
    }
    return NULL;
}

struct code code_skip_hooks(struct code code)
{
    uint64_t start = 0;
    const struct block_map *map = find_block(code.address, &start);
    return map && map->hooks_end ? (struct code){start + map->hooks_end, false} : code;
}
