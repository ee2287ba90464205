/* arena.h: the arenas of translated code that this address space has mapped, and the blocks in them. */
#ifndef FURROW_GUEST_RUNTIME_CODE_ARENA_H
#define FURROW_GUEST_RUNTIME_CODE_ARENA_H

#include "guest/abi/abi.h"

/* These four need the lock. */
bool arena_map(uint32_t index, uint64_t address); /* False if the address is taken. */
void arenas_unmap(void);                          /* Once every thread has left. */
bool arenas_overlap(uint64_t start, uint64_t end);
uint64_t arenas_own_bytes(void);

/* These give NULL if there is none, and are safe in a signal handler. */
const struct block_map *arena_find_block(uint64_t cache_pc, uint64_t *code_start);
const struct block_map *arena_find_block_by_id(uint32_t log_id);
const struct restore_point *arena_find_point(uint64_t cache_pc, const struct block_map **map);

#endif
