/* row_layout.c: whether the next row is a fetch cannot be predicted, so no loop here branches on it. */
#include "scan/rows/row_layout.h"

#include "model/recipe.h"
#include "scan/kernel_tracker.h"

struct scan_request row_layout_request(const struct selection *selection, enum scan_order order)
{
    return (struct scan_request){.flow = true,
                                 .accesses = selection_kinds(selection) & ~KIND_BIT(ACCESS_FETCH),
                                 .kernel_writes = true,
                                 .order = order,
                                 .only_in_function = true};
}

static bool fetches_within(const struct control_flow *flow, uint64_t low, uint64_t span)
{
    for (const struct run *run = flow->runs; run < flow->runs + flow->run_count; run++) {
        bool is_near = run->block->pc - (low - INT32_MAX - 1) <= span + UINT32_MAX || span > INT64_MAX;
        for (unsigned i = run->first; is_near && i < run->first + run->count; i++) {
            if (instruction_pc(run->block, i) - low <= span)
                return true;
        }
    }
    return false;
}

/* Drops the fetches if none is within the addresses, and the accesses after the last one that is. Returns the
 * index of the first one that is. */
static size_t trim(struct row_layout *layout, struct bounds addresses)
{
    struct access_columns *accesses = &layout->accesses;
    uint64_t low = (uint64_t)addresses.low, span = (uint64_t)addresses.high - low;
    layout->flow.kept = layout->flow.kept && fetches_within(&layout->flow, low, span);
    size_t first = 0, end = accesses->count;
    while (end > 0 && accesses->address[end - 1] - low > span)
        end--;
    while (first < end && accesses->address[first] - low > span)
        first++;
    accesses->count = end;
    return first;
}

static size_t list_kept(const struct access_columns *accesses, size_t first, uint32_t *restrict indexes)
{
    size_t count = 0, end = accesses->count;
    const bool *kept = accesses->kept;
    if (!kept) {
        for (size_t i = first; i < end; i++)
            indexes[i - first] = (uint32_t)i;
        return end - first;
    }
    if (!memchr(kept + first, true, end - first))
        return 0;
    for (size_t i = first; i < end; i++) {
        indexes[count] = (uint32_t)i;
        count += kept[i];
    }
    return count;
}

static void place_among_fetches(struct row_layout *restrict layout)
{
    const uint64_t *instr = layout->accesses.instr;
    size_t rows = layout->row_count = layout->instruction_count + layout->kept_count;
    memset(layout->is_fetch, 1, rows);
    for (size_t i = 0; i < layout->kept_count; i++) {
        size_t row = instr[layout->index_of_access[i]] - layout->first_instr + i + 1;
        layout->row_of_access[i] = (uint32_t)row;
        layout->is_fetch[row] = 0;
    }
    uint32_t instruction = UINT32_MAX;
    for (size_t row = 0; row < rows; row++)
        layout->instruction_of_row[row] = instruction += layout->is_fetch[row];
}

static void place_alone(struct row_layout *restrict layout)
{
    const uint64_t *instr = layout->accesses.instr;
    layout->row_count = layout->kept_count;
    for (size_t i = 0; i < layout->kept_count; i++) {
        layout->row_of_access[i] = (uint32_t)i;
        layout->instruction_of_row[i] = (uint32_t)(instr[layout->index_of_access[i]] - layout->first_instr);
    }
}

void row_layout_build(struct row_layout *layout, const struct batch *batch, const struct bounds *addresses)
{
    if (batch->type == BATCH_KERNEL_WRITE) {
        layout->flow = (struct control_flow){0};
        layout->accesses = kernel_write_as_columns(&batch->kernel_write);
    } else {
        layout->flow = batch->flow;
        layout->flow.kept &= batch->instruction_count > 0;
        layout->accesses = batch->accesses;
    }
    layout->first_instr = batch->instr - !batch->instruction_count;
    layout->instruction_count = MAX(batch->instruction_count, 1);
    size_t first = addresses ? trim(layout, *addresses) : 0;
    layout->kept_count = list_kept(&layout->accesses, first, layout->index_of_access);
    if (layout->flow.kept)
        place_among_fetches(layout);
    else
        place_alone(layout);
}
