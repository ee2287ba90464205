/* object_map.h: ranges of addresses that do not overlap, each a part of some object. A copy costs nothing
 * until one of the two changes, which suits a fork. Use a map and its copies from one thread at a time. */
#ifndef FURROW_OBJECTS_OBJECT_MAP_H
#define FURROW_OBJECTS_OBJECT_MAP_H

#include "objects/objects.h"

/* All zeros is empty. */
struct object_map {
    struct map_node *root;
};

struct object_map object_map_copy(const struct object_map *map);
void object_map_clear(struct object_map *map);

/* The range that holds the address, or the hole that does. The last hole ends at UINT64_MAX. */
struct object_span object_map_find(const struct object_map *map, uint64_t address);

/* These cut the ranges that were there. The second returns whether there were any. */
void object_map_put(struct object_map *map, uint64_t start, uint64_t end, const struct object *object);
bool object_map_erase(struct object_map *map, uint64_t start, uint64_t end);

#endif
