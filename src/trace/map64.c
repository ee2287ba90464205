#include "trace/map64.h"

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
