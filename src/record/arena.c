/* arena.c: the index, then the hot parts end to end so that running code is dense, then the cold parts. */
#include "record/arena.h"

#include "guest/abi.h"
#include "guest/protocol.h"

enum {
    HOT_START = 4 << 20,
    COLD_START = HOT_START + (ARENA_BYTES - HOT_START) / 8 * 3,
    MAX_BLOCKS = (HOT_START - sizeof(struct arena_index)) / sizeof(struct arena_entry),
    LARGEST_PART_BYTES = UINT16_MAX,
};

void arena_init(struct arena *arena, uint32_t index, uint8_t *memory, uint64_t address)
{
    *arena = (struct arena){
        .memory = memory, .address = address, .index = index, .hot_end = HOT_START, .cold_end = COLD_START};
}

uint32_t arena_install(struct arena *arena, const struct translation *translation, uint64_t guest_pc,
                       uint32_t log_id)
{
    uint32_t hot = arena->hot_end, cold = arena->cold_end;
    struct placement placement = {guest_pc,
                                  log_id,
                                  arena->address + hot,
                                  arena->address + cold,
                                  arena->memory + hot,
                                  arena->memory + cold};
    if (!translation_install(translation, &placement))
        return 0;
    struct arena_index *index = (struct arena_index *)arena->memory;
    index->entries[arena->block_count++] = (struct arena_entry){hot, cold};
    atomic_store_explicit(&index->count, arena->block_count, memory_order_release);

    arena->hot_end += (translation->hot_bytes + HOT_ALIGNMENT - 1U) & -HOT_ALIGNMENT;
    arena->cold_end += translation->cold_bytes;
    arena->retired = arena->block_count == MAX_BLOCKS || arena->hot_end > COLD_START - LARGEST_PART_BYTES ||
                     arena->cold_end > ARENA_BYTES - LARGEST_PART_BYTES;
    return hot;
}

void arena_retire_entry(struct arena *arena, uint32_t entry_offset)
{
    atomic_store_explicit((_Atomic uint64_t *)(arena->memory + entry_offset), stale_entry_word(),
                          memory_order_release);
}

/* The displacement lies within one aligned word, which processors fetch whole. */
void arena_link(struct arena *arena, uint32_t site_offset, uint32_t target_offset)
{
    _Atomic uint64_t *word = (_Atomic uint64_t *)(arena->memory + (site_offset & ~7U));
    unsigned shift = 8 * (site_offset & 7);
    uint64_t displacement = target_offset - (site_offset + 4);
    atomic_store_explicit(word, (*word & ~((uint64_t)UINT32_MAX << shift)) | displacement << shift,
                          memory_order_release);
}
