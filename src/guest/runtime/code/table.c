/* table.c: a branch table has two levels, which threads read without the lock.
 *
 * The first is indexed by the pc's low 16 bits and holds only an entry address; the entry itself tests
 * whether it was meant. The second is a complete hash table, which enter_miss in entry.S also probes. Keys
 * stay in it for good, and removing one clears its entry.
 *
 * Both belong to the address space, so a family can share its translations however its processes' mappings
 * come to differ. Each mode gets a pair of them when a thread first needs it. */
#include "guest/runtime/code/table.h"
#include "guest/runtime/core/assertion.h"
#include "guest/runtime/core/entry.h"
#include "guest/runtime/core/lock.h"
#include "guest/runtime/core/memory.h"

enum {
    FIRST_LEVEL_ENTRIES = 1 << 16,
    FIRST_LEVEL_BYTES = FIRST_LEVEL_ENTRIES * sizeof(uint64_t),
    FIRST_CAPACITY = 1 << 11,
    GROWTH = 4,
};

struct table_pair {
    _Atomic uint64_t guest_pc, entry;
};

struct table_map {
    uint64_t offset_mask; /* Keeps a byte offset on a pair. */
    uint64_t used;
    struct table_pair pairs[];
};

struct branch_table {
    struct table_map *_Atomic map; /* entry.S finds it here. */
    _Atomic uint64_t *first_level;
};

static struct branch_table tables[MODES];

static uint64_t capacity_of(const struct table_map *map)
{
    return map->offset_mask / sizeof(struct table_pair) + 1;
}

static struct table_map *map_create(uint64_t capacity)
{
    struct table_map *map = memory_allocate(capacity * sizeof(struct table_pair) + PAGE_BYTES);
    if (map)
        map->offset_mask = (capacity - 1) * sizeof(struct table_pair);
    return map;
}

/* The pair with this key, or the empty one where it would go. */
static struct table_pair *probe(struct table_map *map, uint64_t guest_pc)
{
    for (uint64_t offset = guest_pc * TABLE_HASH_FACTOR >> TABLE_HASH_SHIFT;;
         offset += sizeof(struct table_pair)) {
        struct table_pair *pair = &map->pairs[(offset & map->offset_mask) / sizeof *pair];
        uint64_t key = pair->guest_pc;
        if (key == guest_pc || key == 0)
            return pair;
    }
}

/* The first levels of all modes lie together. */
static bool table_create(struct branch_table *table)
{
    static uint64_t memory;
    if (!memory)
        memory = (uint64_t)memory_allocate_huge((MODES + 1) * (size_t)FIRST_LEVEL_BYTES);
    struct table_map *map = map_create(FIRST_CAPACITY);
    if (!memory || !map)
        return false;
    _Atomic uint64_t *first_level =
        (_Atomic uint64_t *)((memory + FIRST_LEVEL_BYTES - 1) & -(uint64_t)FIRST_LEVEL_BYTES) +
        (table - tables) * FIRST_LEVEL_ENTRIES;
    LINUX(SYS_madvise, first_level, FIRST_LEVEL_BYTES, MADV_POPULATE_WRITE);
    void *next = (void *)first_level;
    size_t count = FIRST_LEVEL_ENTRIES;
    __asm__ volatile("rep stosq" : "+D"(next), "+c"(count) : "a"(enter_miss) : "memory");
    table->first_level = first_level;
    table->map = map;
    return true;
}

bool table_select(struct guest_thread *thread, unsigned mode)
{
    struct branch_table *table = &tables[mode];
    if (!table->map) {
        space_lock(thread);
        bool exists = table->map || table_create(table);
        space_unlock();
        if (!exists)
            return false;
    }
    table_choice_of(thread)->mode = (uint8_t)mode;
    thread->table_state = table;
    thread->table = (uint64_t)table->first_level / sizeof(uint64_t);
    return true;
}

uint64_t table_find(const struct guest_thread *thread, uint64_t guest_pc)
{
    struct table_pair *pair = probe(thread->table_state->map, guest_pc);
    return pair->guest_pc == guest_pc ? pair->entry : 0;
}

static void put(struct table_map *map, uint64_t guest_pc, uint64_t entry)
{
    struct table_pair *pair = probe(map, guest_pc);
    map->used += pair->guest_pc == 0;
    atomic_store_explicit(&pair->guest_pc, guest_pc, memory_order_release);
    atomic_store_explicit(&pair->entry, entry, memory_order_release);
}

/* The keys of code that has gone take no room in the next map. */
static uint64_t next_capacity(const struct table_map *map)
{
    uint64_t live = 0;
    for (uint64_t i = 0; i < capacity_of(map); i++)
        live += map->pairs[i].entry != 0;
    return capacity_of(map) * (2 * live > map->used ? GROWTH : 1);
}

/* Other threads may still be probing the old map. It stays mapped, but is emptied. */
static bool grow(struct branch_table *table)
{
    struct table_map *old = table->map, *new = map_create(next_capacity(old));
    if (!new)
        return false;
    for (uint64_t i = 0; i < capacity_of(old); i++)
        if (old->pairs[i].entry)
            put(new, old->pairs[i].guest_pc, old->pairs[i].entry);
    table->map = new;
    LINUX(SYS_madvise, old, capacity_of(old) * sizeof(struct table_pair) + PAGE_BYTES, MADV_DONTNEED);
    return true;
}

bool table_insert(const struct guest_thread *thread, uint64_t guest_pc, uint64_t entry)
{
    ASSERT(space_is_locked());
    struct branch_table *table = &tables[table_mode(thread)];
    if (guest_pc == 0)
        return true; /* That is the empty key; code at address 0 is asked for each time. */
    if (2 * table->map->used >= capacity_of(table->map) && !grow(table))
        return false;
    put(table->map, guest_pc, entry);
    table->first_level[guest_pc % FIRST_LEVEL_ENTRIES] = entry;
    return true;
}

static void remove_pair(const struct branch_table *table, struct table_pair *pair)
{
    if (!pair->entry)
        return;
    pair->entry = 0;
    table->first_level[pair->guest_pc % FIRST_LEVEL_ENTRIES] = (uint64_t)enter_miss;
}

static void remove_range(const struct branch_table *table, uint64_t start, uint64_t end)
{
    struct table_map *map = table->map;
    if (end - start < capacity_of(map) / 4) {
        for (uint64_t guest_pc = start; guest_pc < end; guest_pc++)
            remove_pair(table, probe(map, guest_pc));
        return;
    }
    for (uint64_t i = 0; i < capacity_of(map); i++)
        if (map->pairs[i].guest_pc - start < end - start)
            remove_pair(table, &map->pairs[i]);
}

void table_remove(uint64_t start, uint64_t end)
{
    ASSERT(space_is_locked());
    for (unsigned mode = 0; mode < MODES; mode++)
        if (tables[mode].map)
            remove_range(&tables[mode], start, end);
}
