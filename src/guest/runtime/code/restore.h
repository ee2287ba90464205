/* restore.h: turns the state of translated code back into the program's. It is inline, since every stop does
 * it. */
#ifndef FURROW_GUEST_RUNTIME_CODE_RESTORE_H
#define FURROW_GUEST_RUNTIME_CODE_RESTORE_H

#include "guest/runtime/log/log.h"

static inline void restore_arithmetic_flags(struct registers *registers)
{
    uint64_t ax = registers->general[REGISTER_RAX];
    registers->flags &= ~(uint64_t)(FLAGS_LAHF | FLAG_OVERFLOW);
    registers->flags |= (ax >> 8 & FLAGS_LAHF) | (ax & 1 ? FLAG_OVERFLOW : 0);
}

/* From the register that holds it; see abi.h. */
static inline void restore_cursor(struct guest_thread *thread, uint64_t cursor)
{
    if (logs_instructions(thread)) {
        log_set_cursor(thread, (uint8_t *)cursor);
    } else {
        thread->count = (cursor >> COUNT_SHIFT) - COUNT_BASE;
        thread->depth = (uint16_t)cursor;
    }
}

/* Makes `registers` and the cursor those of the point. The cursor is then at the start of the block's record,
 * which the caller must finish. */
static inline void restore_at_point(struct guest_thread *thread, const struct block_map *map,
                                    const struct restore_point *point)
{
    struct registers *registers = &thread->registers;
    restore_cursor(thread, registers->general[point->cursor] - point->bias);
    thread->count += (uint64_t)point->units;
    if (point->flags_in_rax)
        restore_arithmetic_flags(registers);
    for (unsigned spilled = point->spilled; spilled; spilled &= spilled - 1)
        registers->general[__builtin_ctz(spilled)] = thread->spill[__builtin_ctz(spilled)];
    registers->pc = map->pc + (uint64_t)point->pc_offset;
    thread->hook_progress.hooked_pc = point->is_hooked ? registers->pc : 0;
}

#endif
