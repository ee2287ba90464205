#include "record/code/store/arena_set.h"

#include <sys/mman.h>

enum {
    ARENA_ALIGNMENT = 2 << 20,
    NEAR_PLACES = 6,
    FIRST_GENERATED_ARENA = MAX_ARENAS / 4 * 3,
    MAX_NEAR_GENERATED = 8, /* A JIT may scatter its code all over the address space. */
};

#define GIB (UINT64_C(1) << 30)
#define FAR_ARENA_DISTANCE (16 * GIB) /* Above the runtime. */
/* This leaves a rip-relative operand room to reach the module's data. */
#define NEAR_DISTANCE (GIB + 3 * GIB / 4)

struct arena_set {
    const struct shared_file *file;
    uint64_t runtime_address;
    GPtrArray *arenas;    /* By index. */
    GPtrArray *generated; /* Likewise, from FIRST_GENERATED_ARENA. */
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
    set->generated = g_ptr_array_new_with_free_func(arena_free);
    return set;
}

void arena_set_free(struct arena_set *set)
{
    g_ptr_array_free(set->arenas, true);
    g_ptr_array_free(set->generated, true);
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
    return region->start > 2 * GIB && (int64_t)region->start > 0;
}

static bool is_taken(const GPtrArray *arenas, uint64_t address)
{
    for (unsigned i = 0; i < arenas->len; i++) {
        uint64_t taken = ((const struct arena *)arenas->pdata[i])->address;
        if (taken && address < taken + ARENA_BYTES && address + ARENA_BYTES > taken)
            return true;
    }
    return false;
}

static bool is_vacant(const struct arena_set *set, struct code_space *space, uint64_t address)
{
    return !is_taken(set->arenas, address) && !is_taken(set->generated, address) &&
           space_is_free(space, address, address + ARENA_BYTES);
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

static struct arena *append_arena(struct arena_set *set, GPtrArray *arenas, uint64_t address)
{
    uint32_t index = arenas->len + (arenas == set->generated ? FIRST_GENERATED_ARENA : 0);
    uint8_t *memory = shared_file_map(set->file, arena_file_offset(index), ARENA_BYTES);
    if (!memory)
        return NULL;
    struct arena *arena = g_new(struct arena, 1);
    arena_init(arena, index, memory, address);
    g_ptr_array_add(arenas, arena);
    return arena;
}

static struct arena *add_arena(struct arena_set *set, uint64_t address)
{
    return address ? append_arena(set, set->arenas, address) : NULL;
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
        struct arena *arena = append_arena(set, set->arenas, 0);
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
    bool can_add = set->arenas->len < FIRST_GENERATED_ARENA;
    struct arena *arena = find_arena(set, region);
    if (!arena && can_add)
        arena = add_arena(set, find_near_place(set, space, region));
    if (!arena)
        arena = find_arena(set, NULL);
    return !arena && can_add ? add_arena(set, find_far_place(set, space)) : arena;
}

/* An empty arena serves any generation. */
static struct arena *find_generated(const struct arena_set *set, const struct region *near,
                                    unsigned generation)
{
    struct arena *empty = NULL;
    for (unsigned i = 0; i < set->generated->len; i++) {
        struct arena *arena = set->generated->pdata[i];
        if (arena->retired || (near && !is_near(arena->address, near)))
            continue;
        if (arena->generation == generation + 1)
            return arena;
        empty = empty || arena->generation ? empty : arena;
    }
    return empty;
}

static struct arena *add_generated(struct arena_set *set, uint64_t address)
{
    bool can_add = address && FIRST_GENERATED_ARENA + set->generated->len < MAX_ARENAS;
    return can_add ? append_arena(set, set->generated, address) : NULL;
}

struct arena *arena_set_choose_generated(struct arena_set *set, struct code_space *space,
                                         const struct region *region, unsigned generation)
{
    struct arena *arena = find_generated(set, region, generation);
    if (!arena && set->generated->len < MAX_NEAR_GENERATED)
        arena = add_generated(set, find_near_place(set, space, region));
    if (!arena)
        arena = find_generated(set, NULL, generation);
    if (!arena)
        arena = add_generated(set, find_far_place(set, space));
    if (arena)
        arena->generation = generation + 1;
    return arena;
}

void arena_set_retire_generation(struct arena_set *set, unsigned generation)
{
    for (unsigned i = 0; i < set->generated->len; i++) {
        struct arena *arena = set->generated->pdata[i];
        arena->retired |= arena->generation == generation + 1;
    }
}

void arena_set_empty_generation(struct arena_set *set, unsigned generation)
{
    for (unsigned i = 0; i < set->generated->len; i++)
        if (((struct arena *)set->generated->pdata[i])->generation == generation + 1)
            arena_empty(set->generated->pdata[i]);
}

void arena_set_drop_generations(struct arena_set *set)
{
    g_ptr_array_set_size(set->generated, 0);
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
    else if (index - FIRST_GENERATED_ARENA < set->generated->len)
        ((struct arena *)set->generated->pdata[index - FIRST_GENERATED_ARENA])->retired = true;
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
