/* emit_state.c: spills, the cursor, and the points and stops that let the runtime undo both. */
#include "translate/emit/emit.h"

#include <glib.h>

static struct location spill_slot(uint8_t number)
{
    return at_thread(THREAD_SPILL + 8 * number);
}

void emit_spill(struct emitter *emitter, struct section *code, uint8_t number)
{
    g_assert(!(emitter->state.spilled & register_bit(number)));
    if (!(emitter->state.saved & register_bit(number)))
        asm_store(code, 8, spill_slot(number), number);
    emitter->state.spilled |= register_bit(number);
}

void emit_unspill(struct emitter *emitter, struct section *code, uint8_t number)
{
    g_assert(emitter->state.spilled & register_bit(number));
    asm_load(code, 8, number, spill_slot(number));
    emitter->state.spilled &= ~register_bit(number);
}

void emit_borrow(struct emitter *emitter, uint8_t number)
{
    if (!(emitter->state.spilled & register_bit(number)))
        emit_spill(emitter, &emitter->hot, number);
    emitter->state.saved |= register_bit(number);
}

void emit_save_scratch(struct emitter *emitter)
{
    struct emit_state *state = &emitter->state;
    for (unsigned stale = SCRATCH_REGISTERS & ~(state->saved | state->spilled); stale; stale &= stale - 1)
        asm_store(&emitter->hot, 8, spill_slot(__builtin_ctz(stale)), __builtin_ctz(stale));
    state->saved = SCRATCH_REGISTERS;
}

void emit_give_back(struct emitter *emitter, uint16_t registers)
{
    registers &= emitter->state.spilled & SCRATCH_REGISTERS;
    for (; registers; registers &= registers - 1)
        emit_unspill(emitter, &emitter->hot, __builtin_ctz(registers));
}

/*     mov gs:[new], new ; mov new, old ; mov old, gs:[old] */
void emit_move_cursor(struct emitter *emitter, uint8_t number)
{
    uint8_t old = emitter->state.cursor;
    if (number == old)
        return;
    emit_spill(emitter, &emitter->hot, number);
    asm_move(&emitter->hot, 8, number, old);
    emit_unspill(emitter, &emitter->hot, old);
    emitter->state.cursor = number;
}

void emit_free_registers(struct emitter *emitter)
{
    if (!(emit_current(emitter)->used & register_bit(emitter->state.cursor)))
        return;
    /* The cursor may move only to these registers, because the emitter's own sequences need the others. */
    unsigned candidates =
        UINT16_MAX & ~(register_bit(REGISTER_RAX) | register_bit(REGISTER_RCX) | register_bit(REGISTER_RDX) |
                       register_bit(REGISTER_RSP) | register_bit(TARGET_REGISTER));
    const struct superblock *superblock = emitter->superblock;
    for (unsigned i = emitter->state.instruction; i < superblock->count; i++) {
        unsigned unused = candidates & ~superblock->instructions[i].used;
        if (!unused)
            break;
        candidates = unused;
    }
    emit_move_cursor(emitter,
                     candidates & register_bit(CURSOR_HOME) ? CURSOR_HOME : __builtin_ctz(candidates));
}

void emit_relocation(struct emitter *emitter, struct section *code, uint32_t offset,
                     enum relocation_kind kind)
{
    g_assert(emitter->relocation_count < EMIT_MAX_RELOCATIONS);
    emitter->relocations[emitter->relocation_count++] =
        (struct relocation){.offset = (uint16_t)offset, .kind = kind, .cold = code == &emitter->cold};
}

void emit_guest_address(struct emitter *emitter, struct section *code, uint8_t target, int64_t pc_offset)
{
    asm_move_immediate(code, target, (uint64_t)pc_offset);
    emit_relocation(emitter, code, code->size - 8, RELOCATE_PC);
}

unsigned emit_stop_point(struct emitter *emitter)
{
    g_assert(emitter->point_count < EMIT_MAX_POINTS);
    const struct emit_state *state = &emitter->state;
    emitter->points[emitter->point_count] =
        (struct restore_point){.pc_offset = emit_pc_offset(emitter),
                               .code_offset = NO_CODE_OFFSET,
                               .spilled = state->spilled,
                               .instruction = state->instruction,
                               .cursor = state->cursor,
                               .bias = state->bias,
                               .value_count = state->value_count,
                               .flags_in_rax = state->flags_in_rax,
                               .is_hooked = emitter->hooks_end && state->instruction == 0,
                               .units = (int16_t)-state->counted};
    return emitter->point_count++;
}

struct restore_point *emit_fault_point(struct emitter *emitter)
{
    struct restore_point *point = &emitter->points[emit_stop_point(emitter)];
    point->code_offset = (uint16_t)emitter->hot.size;
    return point;
}

/*     mov gs:[registers.r10], r10 ; lea r10, [stop] ; jmp gs:[enter_stop] ; stop: ... */
uint32_t emit_stop(struct emitter *emitter, struct stop stop)
{
    struct section *cold = &emitter->cold;
    uint32_t start = cold->size;
    asm_store(cold, 8, at_thread(THREAD_REGISTERS + 8 * REGISTER_R10), REGISTER_R10);
    asm_lea(cold, 8, REGISTER_R10, at_register(REGISTER_PC, 0));
    uint32_t patch_offset = cold->size - 4;
    asm_jump_through(cold, at_thread(THREAD_ENTER_STOP));
    asm_aim(cold, patch_offset, cold->size);
    stop.map_distance = (uint16_t)cold->size;
    asm_bytes(cold, &stop, sizeof stop);
    return start;
}

void emit_aim_at_hot(struct emitter *emitter, uint32_t cold_patch)
{
    asm_aim(&emitter->cold, cold_patch, emitter->hot.size);
    emit_relocation(emitter, &emitter->cold, cold_patch, RELOCATE_ACROSS);
}

void emit_aim_at_cold(struct emitter *emitter, uint32_t hot_patch, uint32_t cold_offset)
{
    asm_aim(&emitter->hot, hot_patch, cold_offset);
    emit_relocation(emitter, &emitter->hot, hot_patch, RELOCATE_ACROSS);
}
