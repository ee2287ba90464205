#include "record/code/store/arena_set.h"

#include <sys/mman.h>

enum { ARENA_ALIGNMENT = 2 << 20, NEAR_PLACES = 6 };

#define GIB (UINT64_C(1) << 30)
#define FAR_ARENA_DISTANCE (16 * GIB) /* Above the runtime. */
/* This leaves a rip-relative operand room to reach the module's data. */
#define NEAR_DISTANCE (GIB + 3 * GIB / 4)

struct arena_set {
    const struct shared_file *file;
    uint64_t runtime_address;
    GPtrArray *arenas; /* By index. */
};

static void arena_free(void *arena)
{
    munmap(((struct arena *)arena)->memory, ARENA_BYTES);
    g_free(arena);
}

struct arena_set *arena_set_new(void)
{
    struct arena_set *set = g_new0(struct arena_set, 1);
    set->arenas = g_ptr_array_new_with_free_func(arena_free);
    return set;
}

void arena_set_free(struct arena_set *set)
{
    g_ptr_array_free(set->arenas, true);
    g_free(set);
}

bool arena_set_move_to(struct arena_set *set, const struct shared_file *file, uint64_t runtime_address)
{
    set->file = file;
    set->runtime_address = runtime_address;
    for (unsigned i = 0; i < set->arenas->len; i++) {
        arena_set_at(set, i)->address = 0;
        if (file->was_offered)
            continue;
        uint8_t *memory = shared_file_map(file, arena_file_offset(i), ARENA_BYTES);
        if (!memory)
            return false;
        arena_inherit(set->arenas->pdata[i], memory);
    }
    return true;
}

/* Low addresses are within reach of an absolute operand from anywhere. */
static bool needs_near_arena(const struct region *region)
{
    return !region->changeable && region->start > 2 * GIB && (int64_t)region->start > 0;
}

static bool is_vacant(const struct arena_set *set, struct code_space *space, uint64_t address)
{
    for (unsigned i = 0; i < set->arenas->len; i++) {
        uint64_t taken = ((const struct arena *)set->arenas->pdata[i])->address;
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
static uint64_t find_near_place(const struct arena_set *set, struct code_space *space,
                                const struct region *region)
{
    for (uint64_t i = 0; needs_near_arena(region) && i < NEAR_PLACES; i++) {
        uint64_t address = (region->start - GIB - i * ARENA_BYTES) & -(uint64_t)ARENA_ALIGNMENT;
        if (is_vacant(set, space, address))
            return address;
    }
    return 0;
}

static uint64_t find_far_place(const struct arena_set *set, struct code_space *space)
{
    for (uint64_t i = 0; i < MAX_ARENAS; i++) {
        uint64_t address = set->runtime_address + FAR_ARENA_DISTANCE + i * ARENA_BYTES;
        if (is_vacant(set, space, address))
            return address;
    }
    return 0;
}

static struct arena *append_arena(struct arena_set *set, uint64_t address)
{
    uint32_t index = set->arenas->len;
    uint8_t *memory = shared_file_map(set->file, arena_file_offset(index), ARENA_BYTES);
    if (!memory)
        return NULL;
    struct arena *arena = g_new(struct arena, 1);
    arena_init(arena, index, memory, address);
    g_ptr_array_add(set->arenas, arena);
    return arena;
}

static struct arena *add_arena(struct arena_set *set, uint64_t address)
{
    return address ? append_arena(set, address) : NULL;
}

struct arena *arena_set_at(const struct arena_set *set, unsigned index)
{
    g_assert(index < set->arenas->len);
    return set->arenas->pdata[index];
}

void arena_set_save(const struct arena_set *set, struct cache_file *file)
{
    cache_file_put(file, &set->arenas->len, sizeof set->arenas->len);
    for (unsigned i = 0; i < set->arenas->len; i++)
        arena_save(set->arenas->pdata[i], file);
}

void arena_set_load(struct arena_set *set, struct cache_file *file)
{
    guint count = 0;
    cache_file_get(file, &count, sizeof count);
    for (unsigned i = 0; i < count && !file->failed; i++) {
        struct arena *arena = append_arena(set, 0);
        if (arena)
            arena_load(arena, file);
        else
            file->failed = true;
    }
}

static struct arena *find_arena(const struct arena_set *set, const struct region *near)
{
    for (unsigned i = 0; i < set->arenas->len; i++) {
        struct arena *arena = set->arenas->pdata[i];
        if (arena->address && !arena->retired && (!near || is_near(arena->address, near)))
            return arena;
    }
    return NULL;
}

struct arena *arena_set_choose(struct arena_set *set, struct code_space *space, const struct region *region)
{
    bool can_add = set->arenas->len < MAX_ARENAS;
    struct arena *arena = find_arena(set, region);
    if (!arena && can_add)
        arena = add_arena(set, find_near_place(set, space, region));
    if (!arena)
        arena = find_arena(set, NULL);
    return !arena && can_add ? add_arena(set, find_far_place(set, space)) : arena;
}

bool arena_set_place(struct arena_set *set, struct code_space *space, struct arena *arena,
                     const struct region *region)
{
    if (!arena->address)
        arena->address = find_near_place(set, space, region);
    if (!arena->address)
        arena->address = find_far_place(set, space);
    return arena->address;
}

void arena_set_retire(struct arena_set *set, uint32_t index)
{
    if (index < set->arenas->len)
        ((struct arena *)set->arenas->pdata[index])->retired = true;
}

struct arena_usage arena_set_usage(const struct arena_set *set)
{
    struct arena_usage usage = {.count = set->arenas->len};
    for (unsigned i = 0; i < usage.count; i++) {
        const struct arena *arena = set->arenas->pdata[i];
        usage.has_retired |= arena->retired;
        usage.used_bytes += arena_used_bytes(arena);
    }
    return usage;
}
