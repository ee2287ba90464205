#include "analysis/races/code/string_reads.h"

#include <string.h>

#include "arch/disassembler.h"

static struct data_step step_at(const struct block *block, unsigned index)
{
    return disassembler_of(arch_of_block(block))
        ->data_step(instruction_code(block, index), block->instructions[index].length, 0, true);
}

/* A search for a zero byte in a word adds a constant to it, and branches on the carry. */
static bool tests_carry(const struct block *block, unsigned branch)
{
    struct data_step sum = step_at(block, branch - 1);
    return sum.kind == STEP_COMBINE && sum.right.kind == OPERAND_REGISTER &&
           step_at(block, branch).kind == STEP_JUMP_MAYBE;
}

/* A copy stores what it has loaded. A search compares it: before its next branch, or else before any store.
 */
static bool is_search(const struct block *block, unsigned load, bool is_vector)
{
    const struct disassembler *disassembler = disassembler_of(arch_of_block(block));
    bool has_branched = false, has_stored = false;
    for (unsigned index = load; index < block->instruction_count; index++) {
        if (disassembler->may_search(instruction_code(block, index), block->instructions[index].length))
            return !has_branched || !has_stored;
        has_stored |= step_at(block, index).target.kind == OPERAND_MEMORY;
        enum transfer transfer = block->instructions[index].transfer;
        if (transfer != TRANSFER_NONE && (transfer != TRANSFER_BRANCH || !is_vector))
            return !is_vector && !has_stored && index > load && tests_carry(block, index);
        has_branched |= transfer == TRANSFER_BRANCH;
    }
    return !has_branched;
}

/* Returns the pointer arguments that the instruction reads through as they are, and adds those that it
 * changes to *changed. */
static unsigned follow_arguments(const struct block *block, unsigned index, unsigned *changed)
{
    struct argument_use use =
        disassembler_of(arch_of_block(block))
            ->argument_use(instruction_code(block, index), block->instructions[index].length);
    *changed |= use.changed;
    return use.dereferenced & ~*changed;
}

void run_history_append(struct run_history *history, const struct run *runs, size_t count)
{
    size_t added = MIN(count, HISTORY_RUNS), kept = MIN(history->count, HISTORY_RUNS - added);
    history->starts_function &= history->count + count <= HISTORY_RUNS;
    memmove(history->runs, history->runs + history->count - kept, kept * sizeof *history->runs);
    history->count = (unsigned)kept;
    for (const struct run *run = runs + count - added; run < runs + count; run++)
        history->runs[history->count++] = (struct past_run){run->block->id, run->first, run->count};
}

/* Whether the history's last instruction reads through an argument of its function. A change of module leads
 * from a stub, or from the loader, to a function's start. */
static bool reads_argument(struct trace *trace, const struct run_history *history)
{
    uint32_t ids[HISTORY_RUNS];
    for (unsigned i = 0; i < history->count; i++)
        ids[i] = history->runs[i].block_id;
    struct block_lease lease = {0};
    const struct block *blocks = trace_borrow_blocks(trace, ids, history->count, &lease);
    unsigned changed = history->starts_function ? 0 : ~0U, arguments = 0;
    for (unsigned i = 0; blocks && i < history->count; i++) {
        if (i > 0 && blocks[i].module != blocks[i - 1].module)
            changed = 0;
        for (unsigned k = 0; k < history->runs[i].count; k++)
            arguments = follow_arguments(&blocks[i], history->runs[i].first + k, &changed);
    }
    block_lease_clear(&lease);
    return arguments;
}

/* Without vectors, strspn and its kin look four bytes up in a table before they test any. */
static bool is_table_search(const struct block *block, unsigned index)
{
    enum { LEAST_READS = 8 };
    unsigned first = index, last = index, reads = 0;
    while (first > 0 && block->instructions[first - 1].transfer == TRANSFER_NONE)
        first--;
    while (last + 1U < block->instruction_count && block->instructions[last].transfer == TRANSFER_NONE)
        last++;
    for (const struct op *op = block->ops; op < block->ops + block->op_count; op++) {
        if (op->code != OP_ACCESS || op->instruction < first || op->instruction > last)
            continue;
        if (op->kind != ACCESS_READ)
            return false;
        reads += op->size == 1;
    }
    return reads >= LEAST_READS;
}

static bool is_masked(const struct block *block, unsigned index)
{
    for (const struct op *op = block->ops; op < block->ops + block->op_count; op++) {
        if (op->code == OP_MASKED && op->instruction == index)
            return true;
    }
    return false;
}

enum extent string_read_extent(struct trace *trace, const struct batch *batch, size_t access,
                               const struct run_history *history)
{
    if (batch->accesses.instr[access] < batch->instr)
        return EXTENT_ALL;
    uint64_t before = batch->accesses.instr[access] - batch->instr;
    const struct run *own = batch->flow.runs;
    while (before >= own->count)
        before -= own++->count;
    unsigned index = own->first + (unsigned)before;
    if (batch->accesses.size[access] == 1 && is_table_search(own->block, index))
        return EXTENT_NONE;
    bool has_mask = is_masked(own->block, index);
    if ((!has_mask && batch->accesses.size[access] < sizeof(uint64_t)) ||
        !is_search(own->block, index, batch->accesses.size[access] > sizeof(uint64_t)))
        return EXTENT_ALL;
    struct run_history whole = *history;
    run_history_append(&whole, batch->flow.runs, (size_t)(own - batch->flow.runs) + 1);
    whole.runs[whole.count - 1].count = (uint8_t)(before + 1);
    return !reads_argument(trace, &whole) ? EXTENT_NONE : has_mask ? EXTENT_FIRST_LANE : EXTENT_FIRST_BYTE;
}

/* The mask is not at hand. The function reads the bytes that decide its result once more, and if the first
 * lane was off, one of those lies below this access. If another thread's turn comes first, nothing tells. */
bool string_read_is_first_lane(const struct batch *batch, size_t access)
{
    enum { VECTOR_BYTES = 32 };
    const struct access_columns *accesses = &batch->accesses;
    if (access > 0 && accesses->instr[access - 1] == accesses->instr[access])
        return false;
    for (size_t i = access + 1; i < MIN(accesses->count, access + VECTOR_BYTES); i++) {
        uint64_t below = accesses->address[access] - accesses->address[i];
        if (accesses->size[i] <= sizeof(uint32_t) && accesses->instr[i] != accesses->instr[access] &&
            below > 0 && below < VECTOR_BYTES)
            return false;
    }
    return access + VECTOR_BYTES <= accesses->count || batch_last_transfer(batch) == TRANSFER_RETURN;
}
