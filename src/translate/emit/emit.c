/* emit.c: walks a planned superblock and emits each instruction with its logging. */
#include "translate/emit/emit.h"

#include <string.h>

/* The safe point is cheapest just before an instruction that overwrites the flags. */
unsigned emit_find_dead_flags(const struct superblock *superblock)
{
    for (unsigned i = 0; i < superblock->count && !may_leave(&superblock->instructions[i]); i++)
        if (superblock->instructions[i].sets_all_flags)
            return i;
    return NOWHERE;
}

/* A block that can only be left through the branch table, such as a PLT entry, needs no safe point of its
 * own. */
static bool leads_to_check(const struct translate_request *request, const struct superblock *superblock)
{
    if ((request->features & FEATURE_ENTRY) || request->style.steps ||
        (request->advice && request->advice->guess_count))
        return false;
    for (unsigned i = 0; i < superblock->count; i++)
        if (superblock->instructions[i].transfer == TRANSFER_BRANCH)
            return false;
    return is_indirect(&superblock->instructions[superblock->count - 1]);
}

static bool counts_partial(const struct superblock *superblock, const struct decoded_instruction *instruction)
{
    return superblock->counts_partial && plan_varies(instruction) &&
           instruction->addressing != ADDRESSING_MASKED;
}

/* After a fault in a rep or a gather, the runtime resumes here to log and count how far the instruction got.
 */
static void emit_tail(struct emitter *emitter, struct restore_point *fault)
{
    unsigned next_capture = emitter->next_capture;
    fault->tail_offset = (uint16_t)emitter->cold.size;
    emit_stage_lanes(emitter, &emitter->cold);
    emit_partial_stop(emitter, emit_captures(emitter, &emitter->cold, true));
    emitter->next_capture = next_capture;
}

static void emit_trap(struct emitter *emitter)
{
    emit_copy(emitter);
    struct restore_point *behind = emit_fault_point(emitter);
    behind->instruction++;
    behind->is_hooked = false;
    behind->pc_offset += emit_current(emitter)->length;
}

static void remember_base(struct emitter *emitter, int32_t offset)
{
    const struct decoded_instruction *instruction = emit_current(emitter);
    asm_store(&emitter->hot, 8, at_thread(offset), instruction->source);
    if (instruction->immediate == 32)
        asm_store_immediate(&emitter->hot, 4, at_thread(offset + 4), 0);
}

/* Emits any instruction but a conditional or indirect branch or a system call. */
static void emit_straight(struct emitter *emitter)
{
    const struct decoded_instruction *instruction = emit_current(emitter);
    if (emitter->request->style.stops_at_switch && decoded_switches_stack(instruction))
        asm_store(&emitter->hot, 8, at_thread(THREAD_NOTED), REGISTER_RSP); /* For the stop behind it. */
    switch (instruction->treatment) {
    case TREAT_JUMP:
        break;
    case TREAT_CALL:
        emit_push_return(emitter);
        break;
    case TREAT_TRAP:
        emit_trap(emitter);
        break;
    case TREAT_POPF:
        emit_popf_guard(emitter);
        emit_with_data(emitter);
        break;
    case TREAT_READ_GS:
        asm_load(&emitter->hot, (unsigned)instruction->immediate / 8, instruction->source,
                 at_thread(THREAD_GS_BASE));
        break;
    case TREAT_WRITE_GS:
        remember_base(emitter, THREAD_GS_BASE);
        break;
    case TREAT_WRITE_FS:
        emit_copy(emitter);
        remember_base(emitter, THREAD_FS_BASE);
        break;
    default: {
        struct restore_point *fault = emit_with_data(emitter);
        if (plan_is_partial(&emitter->superblock->plan, instruction) ||
            counts_partial(emitter->superblock, instruction))
            emit_tail(emitter, fault);
    }
    }
}

/* Borrowed registers stay so across an instruction that needs no scratch register itself. */
static bool is_ordinary(const struct decoded_instruction *instruction)
{
    enum {
        ORDINARY = 1 << TREAT_COPY | 1 << TREAT_BRANCH | 1 << TREAT_JUMP | 1 << TREAT_CALL |
                   1 << TREAT_INDIRECT | 1 << TREAT_RETURN
    };
    return (ORDINARY >> instruction->treatment & 1) && instruction->addressing == ADDRESSING_PLAIN &&
           instruction->atomic == NO_ATOMIC && !instruction->borrows_fs &&
           (instruction->rewritten < 0 || instruction->memory[instruction->rewritten].segment != REGISTER_GS);
}

static bool is_side_branch(const struct emitter *emitter, unsigned index)
{
    const struct translate_request *request = emitter->request;
    if (!request->path || index + 1 == emitter->superblock->count || emitter->is_recorded)
        return false;
    return !request->advice || !request->advice->often_leaves[index] || emitter->superblock->is_rare[index] ||
           emitter->state.cursor != CURSOR_HOME;
}

/* Before the branch that ends the first `instruction_count`, or before its comparison. */
static void record_for_branch(struct emitter *emitter, unsigned instruction_count, unsigned value_count)
{
    if (emitter->is_recorded)
        return;
    emit_give_back(emitter, UINT16_MAX);
    if (!(emit_current(emitter)->written & SCRATCH_REGISTERS))
        emit_save_scratch(emitter);
    emit_record(emitter, instruction_count, value_count,
                !is_inverted(emitter->superblock, instruction_count - 1));
    emitter->is_recorded = true;
}

/* Returns whether control can go on behind the instruction. */
static bool emit_instruction(struct emitter *emitter)
{
    const struct decoded_instruction *instruction = emit_current(emitter);
    unsigned done = emitter->state.instruction + 1;
    emit_give_back(emitter, is_ordinary(instruction) ? instruction->used : UINT16_MAX);
    unsigned value_count = emit_captures(emitter, &emitter->hot, false);
    if (!is_ordinary(instruction))
        emit_give_back(emitter, UINT16_MAX);
    emitter->state.saved &= ~instruction->written;
    if (is_indirect(instruction) && done < emitter->superblock->count) {
        emit_expected_indirect(emitter, value_count);
        return true;
    }
    if (is_indirect(instruction)) {
        emit_indirect(emitter, value_count);
        return false;
    }
    if (instruction->treatment == TREAT_SYSCALL) {
        emit_syscall(emitter);
        return false;
    }
    if (instruction->transfer == TRANSFER_BRANCH && is_side_branch(emitter, done - 1)) {
        emit_side_branch(emitter, value_count);
        return true;
    }
    if (instruction->transfer == TRANSFER_BRANCH) {
        record_for_branch(emitter, done, value_count);
        emit_branch(emitter);
        emitter->is_recorded = false;
        return true;
    }
    /* Finishing the record one instruction early keeps a comparison next to its branch. */
    if (instruction->fuses && done < emitter->superblock->count && instruction[1].treatment == TREAT_BRANCH &&
        !is_side_branch(emitter, done))
        record_for_branch(emitter, done + 1, value_count);
    if (counts_variance(emitter->request->style, instruction) ||
        counts_partial(emitter->superblock, instruction))
        emit_note_variance(emitter);
    emit_straight(emitter);
    emitter->state.value_count = (uint8_t)emit_captures(emitter, &emitter->hot, true);
    return true;
}

static void emit_last_exit(struct emitter *emitter)
{
    const struct superblock *superblock = emitter->superblock;
    const struct decoded_instruction *last = emit_current(emitter);
    struct style style = emitter->request->style;
    bool taken = last->transfer == TRANSFER_JUMP || last->transfer == TRANSFER_CALL;
    emit_record(emitter, superblock->count, superblock->plan.value_count, taken);
    if (stops_behind(style, last)) {
        emit_give_back(emitter, UINT16_MAX);
        bool switches = style.stops_at_switch && decoded_switches_stack(last);
        emit_final_stop(emitter, counts_variance(style, last) ? STOP_VARYING
                                 : switches                   ? STOP_SWITCH
                                                              : STOP_DATA);
    } else {
        emit_leave(emitter, emit_latest_exit(emitter), superblock->next_offset);
    }
}

/* A block that ends with a conditional branch has two exits there. */
static unsigned count_spare_exits(const struct superblock *superblock)
{
    unsigned last = superblock->count - 1,
             count = 1 + (superblock->instructions[last].transfer == TRANSFER_BRANCH);
    for (unsigned i = 0; i < last; i++)
        count += may_leave(&superblock->instructions[i]) && !superblock->is_rare[i];
    return BLOCK_MAX_EXITS - count;
}

static void start(struct emitter *emitter, const struct translate_request *request,
                  const struct superblock *superblock)
{
    emitter->request = request;
    emitter->superblock = superblock;
    emitter->state = (struct emit_state){
        .cursor = CURSOR_HOME, .spilled = register_bit(CURSOR_HOME), .saved = SCRATCH_REGISTERS};
    emitter->next_capture = emitter->point_count = emitter->relocation_count = emitter->link_count = 0;
    emitter->siblings[0].exit_count = emitter->detour_count = emitter->literal_count = 0;
    emitter->sibling_count = 1;
    emitter->guard_count = 0;
    emitter->is_recorded = false;
    emitter->spare_exits = request->path ? count_spare_exits(superblock) : 0;
    emitter->table_exit_count = emitter->hooks_end = emitter->hot.size = 0;
    emitter->cold.size = sizeof(struct block_map);
}

static void finish(struct emitter *emitter)
{
    emit_detours_and_literals(emitter);
    for (struct sibling *sibling = emitter->siblings + 1;
         sibling < emitter->siblings + emitter->sibling_count; sibling++)
        sibling->exits[sibling->exit_count++] = emitter->siblings[0].exits[emit_latest_exit(emitter)];
    for (struct restore_point *point = emitter->points; point < emitter->points + emitter->point_count;
         point++)
        point->units = (int16_t)(point->units + emitter->superblock->units_before[point->instruction]);
    asm_align(&emitter->cold, COLD_ALIGNMENT);
    struct block_map map = {.points_offset = (uint16_t)emitter->cold.size,
                            .point_count = (uint16_t)emitter->point_count,
                            .hooks_end = (uint16_t)emitter->hooks_end,
                            .table_exit_count = (uint16_t)emitter->table_exit_count,
                            .id_count = (uint16_t)emitter->sibling_count};
    memcpy(emitter->cold.bytes, &map, sizeof map);
    emit_relocation(emitter, &emitter->cold, offsetof(struct block_map, pc), RELOCATE_PC);
    asm_bytes(&emitter->cold, emitter->points, emitter->point_count * sizeof *emitter->points);
    asm_bytes(&emitter->cold, emitter->table_exits, emitter->table_exit_count * sizeof *emitter->table_exits);
    asm_align(&emitter->cold, COLD_ALIGNMENT); /* The next block's map follows. */
}

/* An instruction that has to be run again goes on behind its hooks, so changeable code is compared there too.
 */
static void emit_hooks(struct emitter *emitter)
{
    const struct superblock *superblock = emitter->superblock;
    emit_give_back(emitter, UINT16_MAX);
    struct style style = emitter->request->style;
    bool is_inline =
        superblock->hook_count == 1 && style.checks_returns && !style.steps &&
        (emit_mutex_hook(emitter, superblock->hooks) || emit_heap_hook(emitter, superblock->hooks));
    for (unsigned i = 0; i < superblock->hook_count && !is_inline; i++)
        emit_hook(emitter, &superblock->hooks[i]);
    emitter->hooks_end = emitter->hot.size;
    if (emitter->request->is_compared)
        emit_first_comparison(emitter);
}

void emit_superblock(struct emitter *emitter, const struct translate_request *request,
                     const struct superblock *superblock)
{
    start(emitter, request, superblock);
    bool checks = superblock->hook_count ||
                  ((request->features & FEATURE_CHECK) && !leads_to_check(request, superblock));
    unsigned check_at = checks && !superblock->hook_count ? superblock->check_at : NOWHERE;
    emit_prologue(emitter, checks && check_at == NOWHERE);

    bool open = true;
    struct comparison comparison = {request->is_compared ? 0 : NOWHERE, 0};
    for (unsigned i = 0; i < superblock->count; i++) {
        emitter->state.instruction = (uint8_t)i;
        if (i == comparison.place)
            emit_comparison(emitter, &comparison);
        if (i == check_at)
            emit_check(emitter);
        if (i == 0 && superblock->hook_count)
            emit_hooks(emitter);
        if (stops_for_string(request->style, emit_current(emitter)))
            emit_string_stop(emitter);
        emit_free_registers(emitter);
        open = emit_instruction(emitter);
    }
    if (open)
        emit_last_exit(emitter);
    finish(emitter);
}
