#include "guest/runtime/code/arena.h"
#include "guest/runtime/core/assertion.h"
#include "guest/runtime/core/entry.h"
#include "guest/runtime/core/lock.h"
#include "guest/runtime/core/memory.h"

static uint64_t arenas[MAX_ARENAS]; /* Addresses, in the order of mapping. */
static _Atomic unsigned arena_count;

bool arena_map(uint32_t index, uint64_t address)
{
    ASSERT(space_is_locked());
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

void arenas_unmap(void)
{
    ASSERT(space_is_locked());
    while (arena_count > 0)
        LINUX(SYS_munmap, arenas[--arena_count], ARENA_BYTES);
}

uint64_t arenas_own_bytes(void)
{
    return (uint64_t)arena_count * ARENA_BYTES;
}

bool arenas_overlap(uint64_t start, uint64_t end)
{
    for (unsigned i = 0; i < arena_count; i++)
        if (start < arenas[i] + ARENA_BYTES && end > arenas[i])
            return true;
    return false;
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

const struct block_map *arena_find_block(uint64_t cache_pc, uint64_t *code_start)
{
    for (unsigned i = 0; i < arena_count; i++) {
        const struct arena_entry *entry =
            cache_pc - arenas[i] < ARENA_BYTES
                ? search_arena(arenas[i], (uint32_t)(cache_pc - arenas[i]), false)
                : NULL;
        if (entry) {
            *code_start = arenas[i] + entry->code_offset;
            return map_at(arenas[i], entry);
        }
    }
    return NULL;
}

const struct restore_point *arena_find_point(uint64_t cache_pc, const struct block_map **map)
{
    uint64_t start = 0;
    *map = arena_find_block(cache_pc, &start);
    for (unsigned i = 0; *map && i < (*map)->point_count; i++) {
        const struct restore_point *point = &block_map_points(*map)[i];
        if (point->code_offset != NO_CODE_OFFSET && point->code_offset == cache_pc - start)
            return point;
    }
    return NULL;
}

const struct block_map *arena_find_block_by_id(uint32_t log_id)
{
    for (unsigned i = 0; i < arena_count; i++) {
        const struct arena_entry *entry = search_arena(arenas[i], log_id, true);
        if (entry && log_id - map_at(arenas[i], entry)->log_id < map_at(arenas[i], entry)->id_count)
            return map_at(arenas[i], entry);
    }
    return NULL;
}
