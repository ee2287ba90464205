/* arena.c: an arena holds an index of its blocks, then their hot parts, end to end so that running code is
 * dense, and then their cold parts. */
#include "record/code/store/arena.h"

#include "guest/abi/abi.h"
#include "guest/abi/protocol.h"
#include "record/os/huge_pages.h"

#include <sys/mman.h>

enum {
    HOT_START = 4 << 20,
    COLD_START = HOT_START + ((ARENA_BYTES - HOT_START) / 8 * 3 & -HUGE_PAGE_BYTES),
    MAX_BLOCKS = (HOT_START - sizeof(struct arena_index)) / sizeof(struct arena_entry),
    LARGEST_PART_BYTES = UINT16_MAX,
    PARTS = 3,
};

struct arena_part {
    size_t offset, size_bytes;
};

/* A number in the code that depends on where the program or the arena lies. */
struct fixup {
    uint32_t offset : 28, kind : 4;
};

_Static_assert(ARENA_BYTES <= 1 << 28, "a fixup's offset");

static void note_fixups(struct buffer *fixups, const struct translation *translation, uint32_t hot,
                        uint32_t cold)
{
    struct fixup *start =
        (struct fixup *)buffer_reserve(fixups, translation->relocation_count * sizeof *start);
    struct fixup *end = start;
    for (unsigned i = 0; i < translation->relocation_count; i++) {
        struct relocation relocation = translation->relocations[i];
        *end = (struct fixup){(relocation.cold ? cold : hot) + relocation.offset, relocation.kind};
        end += relocation_can_move(relocation.kind);
    }
    fixups->size += (size_t)(end - start) * sizeof *start;
}

void arena_init(struct arena *arena, uint32_t index, uint8_t *memory, uint64_t address)
{
    *arena = (struct arena){
        .memory = memory, .address = address, .index = index, .hot_end = HOT_START, .cold_end = COLD_START};
}

/* Allocates pages in advance. A page fault for each would cost several times as much, here and in the
 * program. */
static void populate_ahead(uint8_t *part, uint32_t start, uint32_t end)
{
    uint32_t step_bytes = end < HUGE_PAGE_BYTES ? 64 << 10 : HUGE_PAGE_BYTES;
    if ((start ^ end) >= step_bytes)
        huge_pages_populate(part + (end & -step_bytes), step_bytes);
}

uint32_t arena_install(struct arena *arena, const struct translation *translation, uint64_t guest_pc,
                       uint32_t log_id, struct buffer *fixups)
{
    g_assert(arena->address && !arena->retired);
    uint32_t hot = arena->hot_end, cold = arena->cold_end;
    struct code_placement placement = {guest_pc,
                                       log_id,
                                       arena->address + hot,
                                       arena->address + cold,
                                       arena->memory + hot,
                                       arena->memory + cold};
    if (!translation_install(translation, &placement))
        return 0;
    if (fixups)
        note_fixups(fixups, translation, hot, cold);
    struct arena_index *index = (struct arena_index *)arena->memory;
    index->entries[arena->block_count++] = (struct arena_entry){hot, cold};
    atomic_store_explicit(&index->count, arena->block_count, memory_order_release);

    arena->hot_end += (translation->hot_bytes + HOT_ALIGNMENT - 1U) & -HOT_ALIGNMENT;
    arena->cold_end += translation->cold_bytes;
    populate_ahead(arena->memory + HOT_START, hot - HOT_START, arena->hot_end - HOT_START);
    populate_ahead(arena->memory + COLD_START, cold - COLD_START, arena->cold_end - COLD_START);
    arena->retired = arena->block_count == MAX_BLOCKS || arena->hot_end > COLD_START - LARGEST_PART_BYTES ||
                     arena->cold_end > ARENA_BYTES - LARGEST_PART_BYTES;
    return hot;
}

static struct arena_part used_part(const struct arena *arena, unsigned number)
{
    const struct arena_part parts[PARTS] = {
        {0, sizeof(struct arena_index) + arena->block_count * sizeof(struct arena_entry)},
        {HOT_START, arena->hot_end - HOT_START},
        {COLD_START, arena->cold_end - COLD_START}};
    return parts[number];
}

size_t arena_used_bytes(const struct arena *arena)
{
    size_t size_bytes = 0;
    for (unsigned i = 0; i < PARTS; i++)
        size_bytes += used_part(arena, i).size_bytes;
    return size_bytes;
}

static uint8_t *populated(uint8_t *memory, struct arena_part part)
{
    huge_pages_populate(memory + part.offset, part.size_bytes);
    return memory + part.offset;
}

void arena_inherit(struct arena *arena, uint8_t *memory)
{
    for (unsigned i = 0; i < PARTS; i++) {
        struct arena_part part = used_part(arena, i);
        memcpy(populated(memory, part), arena->memory + part.offset, part.size_bytes);
    }
    munmap(arena->memory, ARENA_BYTES);
    arena->memory = memory;
}

/* The seal on the file forbids giving its pages back. */
void arena_empty(struct arena *arena)
{
    for (unsigned i = 0; i < PARTS; i++)
        memset(arena->memory + used_part(arena, i).offset, 0, used_part(arena, i).size_bytes);
    arena_init(arena, arena->index, arena->memory, arena->address);
}

void arena_save(const struct arena *arena, struct cache_file *file)
{
    const uint32_t ends[PARTS] = {arena->block_count, arena->hot_end, arena->cold_end};
    cache_file_put(file, ends, sizeof ends);
    for (unsigned i = 0; i < PARTS; i++)
        cache_file_put(file, arena->memory + used_part(arena, i).offset, used_part(arena, i).size_bytes);
}

void arena_load(struct arena *arena, struct cache_file *file)
{
    uint32_t ends[PARTS];
    if (!cache_file_get(file, ends, sizeof ends))
        return;
    arena->block_count = ends[0];
    arena->hot_end = ends[1];
    arena->cold_end = ends[2];
    for (unsigned i = 0; i < PARTS && !file->failed; i++)
        cache_file_get(file, populated(arena->memory, used_part(arena, i)), used_part(arena, i).size_bytes);
}

/* The runtime searches the index by log id, so that stays. */
void arena_wipe(struct arena *arena, bool (*is_dead)(const void *context, uint32_t log_id),
                const void *context)
{
    const struct arena_entry *entries = ((const struct arena_index *)arena->memory)->entries;
    struct arena_entry end = {arena->hot_end, arena->cold_end};
    for (uint32_t i = arena->block_count; i-- > 0; end = entries[i]) {
        struct block_map *map = (struct block_map *)(arena->memory + entries[i].map_offset);
        uint32_t log_id = map->log_id;
        if (!is_dead(context, log_id))
            continue;
        memset(arena->memory + entries[i].code_offset, 0, end.code_offset - entries[i].code_offset);
        memset(map, 0, end.map_offset - entries[i].map_offset);
        map->log_id = log_id;
    }
}

/* A block's entry starts with the number that it compares the pc with. Retiring the entry overwrites that
 * number, which must then not be relocated. */
static bool is_overwritten(const struct arena *arena, struct fixup fixup, uint64_t stale_word)
{
    return fixup.kind == RELOCATE_MINUS_PC &&
           load_u64(arena->memory + (fixup.offset & -ENTRY_ALIGNMENT)) == stale_word;
}

bool arena_move(struct arena *arena, const struct buffer *fixups, struct code_move move)
{
    const struct fixup *fixup = (const struct fixup *)fixups->bytes;
    uint64_t stale_word = stale_entry_word();
    for (const struct fixup *end = fixup + fixups->size / sizeof *fixup; fixup < end; fixup++)
        if ((move.guest_bytes || fixup->kind == RELOCATE_NEAR) &&
            !is_overwritten(arena, *fixup, stale_word) &&
            !relocation_move(arena->memory + fixup->offset, fixup->kind, &move))
            return false;
    return true;
}

void arena_retire_entry(struct arena *arena, uint32_t entry_offset)
{
    atomic_store_explicit((_Atomic uint64_t *)(arena->memory + entry_offset), stale_entry_word(),
                          memory_order_release);
}

/* The displacement lies within one aligned word, which processors fetch whole. */
void arena_link(struct arena *arena, uint32_t patch_offset, uint32_t target_offset)
{
    g_assert(patch_offset >= HOT_START && patch_offset < arena->hot_end && patch_offset % 8 <= 4);
    g_assert(target_offset >= HOT_START && target_offset < arena->cold_end);
    _Atomic uint64_t *word = (_Atomic uint64_t *)(arena->memory + (patch_offset & ~7U));
    unsigned shift = 8 * (patch_offset & 7);
    uint64_t displacement = target_offset - (patch_offset + 4);
    atomic_store_explicit(word, (*word & ~((uint64_t)UINT32_MAX << shift)) | displacement << shift,
                          memory_order_release);
}
