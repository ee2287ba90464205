/* emit_compare.c: compares code that can change at any time with what was translated, as it runs.
 *
 * The block is cut into ranges, and each is compared shortly before it runs. A range ends behind a store,
 * which may change what follows, and at the end of a page, since the next must not be touched early. It also
 * ends at a branch that may depend on a load: that may be another thread's word that the code is ready. In a
 * short block it ends at any branch, because what follows may be data. */
#include "translate/emit/emit.h"

#include "guest/abi/protocol.h"

#include <glib.h>
#include <string.h>

/* Bytes of the program that lie end to end. The first `known` have been compared already. */
struct code_span {
    int64_t pc_offset;
    unsigned known, size;
    uint8_t bytes[SUPERBLOCK_MAX_INSTRUCTIONS * INSTRUCTION_MAX_BYTES];
};

/* Whether instruction `b` lies wholly in the page in which `a` ends. */
static bool shares_page(const struct emitter *emitter, unsigned a, unsigned b)
{
    const struct instruction *places = emitter->superblock->places;
    uint64_t guest_pc = emitter->request->guest_pc, start = guest_pc + (uint64_t)places[b].pc_offset;
    uint64_t end = page_end(guest_pc + (uint64_t)places[a].pc_offset + places[a].length - 1);
    return page_end(start) == end && page_end(start + places[b].length - 1) == end;
}

static unsigned find_range_end(const struct emitter *emitter, unsigned first)
{
    const struct superblock *superblock = emitter->superblock;
    bool has_accessed = false;
    unsigned last = first;
    for (; last + 1 < superblock->count && shares_page(emitter, last, last + 1); last++) {
        const struct decoded_instruction *instruction = &superblock->instructions[last];
        has_accessed |= instruction->memory_count > 0;
        bool is_jump = instruction->treatment == TREAT_JUMP;
        if (instruction->stores ||
            (instruction->transfer != TRANSFER_NONE && !is_jump && (has_accessed || !emitter->request->path)))
            break;
    }
    return last + 1;
}

/* A comparison is cheapest just before an instruction that overwrites the flags, and that has been compared
 * itself. It can move up there if no access lies between. */
static unsigned find_place(const struct emitter *emitter, unsigned previous_first, unsigned first)
{
    if (!emitter->request->path || first == emitter->superblock->count)
        return first;
    for (unsigned i = first; i-- > previous_first + 1 && shares_page(emitter, i, first);) {
        const struct decoded_instruction *instruction = &emitter->superblock->instructions[i];
        if (instruction->memory_count)
            break;
        if (instruction->sets_all_flags)
            return i;
    }
    return first;
}

static bool is_near(const struct emitter *emitter)
{
    const struct translate_request *request = emitter->request;
    return MAX(request->arena_end, request->region_end) - MIN(request->arena_start, request->region_start) <
           INT32_MAX - PAGE_BYTES;
}

/*     cmp dword [code], bytes ; jne stop        or        mov rcx, bytes ; cmp rcx, [code] ; jne stop
 * Unless the code is near, rcx holds the block's pc. */
static void compare_word(struct emitter *emitter, const struct code_span *span, unsigned offset,
                         unsigned width, uint32_t stop)
{
    struct section *hot = &emitter->hot;
    int64_t pc_offset = span->pc_offset + offset;
    struct location code =
        is_near(emitter) ? at_register(REGISTER_PC, 0) : at_register(REGISTER_RCX, (int32_t)pc_offset);
    uint64_t expected = 0;
    memcpy(&expected, span->bytes + offset, width);
    if (width == 8)
        asm_move_immediate(hot, REGISTER_RCX, expected);
    emit_fault_point(emitter)->is_fetch = true;
    if (width == 8)
        asm_compare(hot, REGISTER_RCX, code);
    else
        asm_compare_immediate(hot, width, code, (uint32_t)expected);
    if (is_near(emitter)) {
        uint32_t patch_offset = hot->size - width % 8 - 4, displacement = (uint32_t)(pc_offset - hot->size);
        memcpy(hot->bytes + patch_offset, &displacement, sizeof displacement);
        emit_relocation(emitter, hot, patch_offset, RELOCATE_NEAR);
    }
    emit_aim_at_cold(emitter, asm_branch(hot, CONDITION_NOT_EQUAL, false), stop);
}

/* The last word overlaps those before it. */
static void compare_span(struct emitter *emitter, const struct code_span *span, uint32_t stop)
{
    for (unsigned done = span->known, width; done < span->size; done += width) {
        width = span->size - done > 4 && span->size >= 8 && is_near(emitter) ? 8 : span->size >= 4 ? 4 : 1;
        compare_word(emitter, span, MIN(done, span->size - width), width, stop);
    }
}

static bool is_adjacent(const struct superblock *superblock, unsigned index)
{
    const struct instruction *place = &superblock->places[index];
    return place[-1].pc_offset + place[-1].length == place->pc_offset;
}

/* An unrolled loop has the same instruction several times. */
static bool is_repeated(const struct superblock *superblock, unsigned first, unsigned index)
{
    while (first < index && superblock->places[first].pc_offset != superblock->places[index].pc_offset)
        first++;
    return first < index;
}

/* Takes the instructions from `start` to `end`, and enough of those before them to fill a word. */
static void fill_span(const struct emitter *emitter, struct code_span *span, unsigned start, unsigned end)
{
    const struct superblock *superblock = emitter->superblock;
    span->known = span->size = 0;
    while (span->known < 8 && start > 0 && is_adjacent(superblock, start) &&
           shares_page(emitter, start, start - 1))
        span->known += superblock->places[--start].length;
    span->pc_offset = superblock->places[start].pc_offset;
    for (unsigned i = start; i < end; i++) {
        memcpy(span->bytes + span->size, superblock->instructions[i].bytes, superblock->places[i].length);
        span->size += superblock->places[i].length;
    }
}

static void compare_range(struct emitter *emitter, unsigned first, unsigned end)
{
    const struct superblock *superblock = emitter->superblock;
    uint32_t stop = emit_stop(
        emitter, (struct stop){.reason = STOP_CHANGED, .point = (uint16_t)emit_stop_point(emitter)});
    for (unsigned start = first, next; start < end; start = next) {
        next = start + 1;
        if (is_repeated(superblock, first, start))
            continue;
        while (next < end && is_adjacent(superblock, next))
            next++;
        struct code_span span;
        fill_span(emitter, &span, start, next);
        compare_span(emitter, &span, stop);
    }
}

/* Where the flags are live:  lahf ; seto al ; ... ; add al, 127 ; sahf */
static void compare(struct emitter *emitter, unsigned first, unsigned end)
{
    struct section *hot = &emitter->hot;
    bool saves_flags = emitter->state.instruction == first;
    emit_borrow(emitter, REGISTER_RCX);
    if (!is_near(emitter))
        emit_guest_address(emitter, hot, REGISTER_RCX, 0);
    if (saves_flags) {
        emit_spill(emitter, hot, REGISTER_RAX);
        asm_save_flags(hot);
        emitter->state.flags_in_rax = true;
    }
    compare_range(emitter, first, end);
    if (saves_flags) {
        asm_restore_flags(hot);
        emitter->state.flags_in_rax = false;
        emit_unspill(emitter, hot, REGISTER_RAX);
    }
    if (emitter->is_recorded)
        emit_give_back(emitter, UINT16_MAX);
}

void emit_first_comparison(struct emitter *emitter)
{
    compare(emitter, 0, find_range_end(emitter, 0));
}

void emit_comparison(struct emitter *emitter, struct comparison *next)
{
    unsigned end = find_range_end(emitter, next->first);
    compare(emitter, next->first, end);
    *next = (struct comparison){find_place(emitter, next->first, end), end};
}
