/* variants.c: few blocks have an instruction with a variant, and their tallies say which. */
#include "scan/variants.h"

#include "arch/access_variant.h"
#include "trace/codec/records.h"

static bool may_have_variants(const struct block *block)
{
    return !block->tallies || (block->tallies[block->exit_count - 1].traits & TRAIT_VARIANTS);
}

static const uint8_t *continue_instruction(struct variants *variants, const struct batch *batch)
{
    for (size_t i = 0; i < batch->accesses.count; i++)
        variants->column[i] = MAX(variants->of_last[batch->accesses.kind[i]], batch->accesses.kind[i]);
    return variants->column;
}

const uint8_t *variants_of_batch(struct variants *variants, const struct batch *batch)
{
    if (batch->flow.run_count == 0)
        return continue_instruction(variants, batch);
    memset(variants->of_last, 0, sizeof variants->of_last);
    uint8_t *column = NULL;
    uint64_t start = batch->instr, last = start + batch->instruction_count - 1;
    size_t i = 0;
    for (const struct run *run = batch->flow.runs; run < batch->flow.runs + batch->flow.run_count;
         start += run++->count) {
        if (G_LIKELY(!may_have_variants(run->block)))
            continue;
        column = column ? column : memcpy(variants->column, batch->accesses.kind, batch->accesses.count);
        for (i = accesses_before(batch->accesses.instr, i, batch->accesses.count, start);
             i < batch->accesses.count && batch->accesses.instr[i] < start + run->count; i++) {
            unsigned index = run->first + (unsigned)(batch->accesses.instr[i] - start);
            column[i] = (uint8_t)access_variant_of(run->block, index, batch->accesses.kind[i]);
            if (batch->accesses.instr[i] == last)
                variants->of_last[batch->accesses.kind[i]] = column[i];
        }
    }
    return column;
}
