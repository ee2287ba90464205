/* arena_set.c: which arena a region's code goes to, and where new arenas lie. */
#include "record/code/code_cache_private.h"

enum { ARENA_ALIGNMENT = 2 << 20, NEAR_PLACES = 6 };

#define GIB (UINT64_C(1) << 30)
#define FAR_ARENA_DISTANCE (16 * GIB) /* Above the runtime. */
/* This leaves a rip-relative operand room to reach the module's data. */
#define NEAR_DISTANCE (GIB + 3 * GIB / 4)

/* Low addresses are within reach of an absolute operand from anywhere. */
static bool needs_near_arena(const struct region *region)
{
    return !region->changeable && region->start > 2 * GIB && (int64_t)region->start > 0;
}

static bool is_vacant(const struct code_cache *cache, struct space *space, uint64_t address)
{
    for (unsigned i = 0; i < cache->arenas->len; i++) {
        uint64_t taken = ((const struct arena *)cache->arenas->pdata[i])->address;
        if (taken && address < taken + ARENA_BYTES && address + ARENA_BYTES > taken)
            return false;
    }
    return space_is_free(space, address, address + ARENA_BYTES);
}

static bool is_near(uint64_t arena_address, const struct region *region)
{
    return MAX(arena_address + ARENA_BYTES, region->end) - MIN(arena_address, region->start) < NEAR_DISTANCE;
}

/* A gigabyte below the code, the arena is in the way of neither the heap nor the next mappings. 0 if no place
 * is vacant. */
static uint64_t find_near_place(const struct code_cache *cache, struct space *space,
                                const struct region *region)
{
    for (uint64_t i = 0; needs_near_arena(region) && i < NEAR_PLACES; i++) {
        uint64_t address = (region->start - GIB - i * ARENA_BYTES) & -(uint64_t)ARENA_ALIGNMENT;
        if (is_vacant(cache, space, address))
            return address;
    }
    return 0;
}

static uint64_t find_far_place(const struct code_cache *cache, struct space *space)
{
    for (uint64_t i = 0; i < MAX_ARENAS; i++) {
        uint64_t address = cache->runtime_address + FAR_ARENA_DISTANCE + i * ARENA_BYTES;
        if (is_vacant(cache, space, address))
            return address;
    }
    return 0;
}

static struct arena *add_arena(struct code_cache *cache, uint64_t address)
{
    uint32_t index = cache->arenas->len;
    uint8_t *memory = address ? shared_file_map(cache->file, arena_file_offset(index), ARENA_BYTES) : NULL;
    if (!memory)
        return NULL;
    struct arena *arena = g_new(struct arena, 1);
    arena_init(arena, index, memory, address);
    g_ptr_array_add(cache->arenas, arena);
    return arena;
}

static struct arena *find_arena(const struct code_cache *cache, const struct region *near)
{
    for (unsigned i = 0; i < cache->arenas->len; i++) {
        struct arena *arena = cache->arenas->pdata[i];
        if (arena->address && !arena->retired && (!near || is_near(arena->address, near)))
            return arena;
    }
    return NULL;
}

struct arena *choose_arena(struct code_cache *cache, struct space *space, const struct region *region)
{
    bool can_add = cache->arenas->len < MAX_ARENAS;
    struct arena *arena = find_arena(cache, region);
    if (!arena && can_add)
        arena = add_arena(cache, find_near_place(cache, space, region));
    if (!arena)
        arena = find_arena(cache, NULL);
    return !arena && can_add ? add_arena(cache, find_far_place(cache, space)) : arena;
}

bool place_arena(struct code_cache *cache, struct space *space, struct arena *arena,
                 const struct region *region)
{
    if (!arena->address)
        arena->address = find_near_place(cache, space, region);
    if (!arena->address)
        arena->address = find_far_place(cache, space);
    return arena->address;
}
