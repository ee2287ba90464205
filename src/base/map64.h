/* map64.h: a hash table from 64-bit keys to 64-bit values, for loops too hot for GLib's. Its table only
 * grows. Use one from one thread at a time. All zeros is empty. */
#ifndef FURROW_BASE_MAP64_H
#define FURROW_BASE_MAP64_H

#include <stddef.h>
#include <stdint.h>

/* A value of 0 marks an empty place, so go over `entries` up to `capacity` and skip those. */
struct map64_entry {
    uint64_t key, value;
};

struct map64 {
    struct map64_entry *entries;
    size_t capacity, count;
};

void map64_clear(struct map64 *map);
void map64_grow(struct map64 *map);
void map64_remove(struct map64 *map, uint64_t key); /* It may be absent. */

static inline size_t map64_hash(uint64_t key)
{
    return (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

/* Where the search for a key begins, for prefetching. */
static inline const struct map64_entry *map64_home(const struct map64 *map, uint64_t key)
{
    return &map->entries[map64_hash(key) & (map->capacity - 1)];
}

static inline struct map64_entry *map64_probe(const struct map64 *map, uint64_t key)
{
    for (size_t place = map64_hash(key);; place++) {
        struct map64_entry *entry = &map->entries[place & (map->capacity - 1)];
        if (entry->key == key || entry->value == 0)
            return entry;
    }
}

/* 0 if the key is absent. */
static inline uint64_t map64_get(const struct map64 *map, uint64_t key)
{
    return map->count ? map64_probe(map, key)->value : 0;
}

/* The key's value, valid until the next call. If it is 0 the key is new, and the caller must store another.
 */
static inline uint64_t *map64_at(struct map64 *map, uint64_t key)
{
    if (2 * map->count >= map->capacity)
        map64_grow(map);
    struct map64_entry *entry = map64_probe(map, key);
    if (entry->value == 0) {
        entry->key = key;
        map->count++;
    }
    return &entry->value;
}

#endif
