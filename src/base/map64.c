#include "base/map64.h"

#include <glib.h>

enum { FIRST_CAPACITY = 16 };

void map64_clear(struct map64 *map)
{
    g_free(map->entries);
    *map = (struct map64){0};
}

void map64_grow(struct map64 *map)
{
    struct map64 larger = {.capacity = MAX(2 * map->capacity, FIRST_CAPACITY), .count = map->count};
    larger.entries = g_new0(struct map64_entry, larger.capacity);
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->entries[i].value)
            *map64_probe(&larger, map->entries[i].key) = map->entries[i];
    }
    g_free(map->entries);
    *map = larger;
}

/* Each later entry of the probe sequence moves into the hole, if its search would pass there. */
void map64_remove(struct map64 *map, uint64_t key)
{
    if (map64_get(map, key) == 0)
        return;
    size_t mask = map->capacity - 1, hole = (size_t)(map64_probe(map, key) - map->entries);
    for (size_t place = (hole + 1) & mask; map->entries[place].value; place = (place + 1) & mask) {
        if (((place - map64_hash(map->entries[place].key)) & mask) >= ((place - hole) & mask)) {
            map->entries[hole] = map->entries[place];
            hole = place;
        }
    }
    map->entries[hole] = (struct map64_entry){0};
    map->count--;
}
