/* arena.h: one part of a family's code cache. Code is only ever added to it; a full one is retired, and
 * stays mapped for threads that are still inside. */
#ifndef FURROW_RECORD_CODE_STORE_ARENA_H
#define FURROW_RECORD_CODE_STORE_ARENA_H

#include "base/bytes.h"
#include "record/disk/cache_file.h"
#include "translate/emit/translation.h"

struct arena {
    uint8_t *memory;  /* The supervisor's writable view. */
    uint64_t address; /* In the program; 0 for an inherited arena that no region has needed yet. */
    uint32_t index;
    uint32_t block_count, hot_end, cold_end;
    bool retired;
    unsigned generation; /* From 1, if it holds changeable code; or 0. */
};

void arena_init(struct arena *arena, uint32_t index, uint8_t *memory, uint64_t address);

/* Returns the offset of the hot part, or 0 if an operand is out of reach. The arena must not be retired, and
 * retires itself once it has no room for another block. `fixups` gets what arena_move needs. */
uint32_t arena_install(struct arena *arena, const struct translation *translation, uint64_t guest_pc,
                       uint32_t log_id, struct buffer *fixups);

/* Goes on in new memory, with a copy of the code. The old memory is unmapped. */
void arena_inherit(struct arena *arena, uint8_t *memory);
void arena_save(const struct arena *arena, struct cache_file *file);
void arena_load(struct arena *arena, struct cache_file *file); /* Into an empty one. */
/* Wipes out the code of the blocks that `is_dead` names. No thread may be in the arena. */
void arena_wipe(struct arena *arena, bool (*is_dead)(const void *context, uint32_t log_id),
                const void *context);
void arena_empty(struct arena *arena); /* Wipes out all code, and starts anew. Likewise. */
size_t arena_used_bytes(const struct arena *arena);
/* Relocates code that nobody runs. If that fails, some of it is spoilt. */
bool arena_move(struct arena *arena, const struct buffer *fixups, struct code_move move);

/* Sends those who reach the block through a branch table to look it up again. */
void arena_retire_entry(struct arena *arena, uint32_t entry_offset);

/* Aims a link, while other threads may be running it. */
void arena_link(struct arena *arena, uint32_t patch_offset, uint32_t target_offset);

#endif
