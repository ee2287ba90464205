/* variants.c: few blocks have an instruction with a variant, and their tallies say which. */
#include "scan/variants.h"

#include "arch/x86_64/access_variant.h"
#include "trace/codec/records.h"

static bool may_have_variants(const struct block *block)
{
    return !block->tallies || (block->tallies[block->exit_count - 1].traits & TRAIT_VARIANTS);
}

static const uint8_t *go_on(struct variants *variants, const struct piece *piece)
{
    for (size_t i = 0; i < piece->access_count; i++)
        variants->column[i] = MAX(variants->of_last[piece->kind[i]], piece->kind[i]);
    return variants->column;
}

const uint8_t *variants_of_piece(struct variants *variants, const struct piece *piece)
{
    if (piece->run_count == 0)
        return go_on(variants, piece);
    memset(variants->of_last, 0, sizeof variants->of_last);
    uint8_t *column = NULL;
    uint64_t start = piece->instr, last = start + piece->instruction_count - 1;
    size_t i = 0;
    for (const struct run *run = piece->runs; run < piece->runs + piece->run_count; start += run++->count) {
        if (G_LIKELY(!may_have_variants(run->block)))
            continue;
        column = column ? column : memcpy(variants->column, piece->kind, piece->access_count);
        for (i = accesses_before(piece->access_instr, i, piece->access_count, start);
             i < piece->access_count && piece->access_instr[i] < start + run->count; i++) {
            unsigned index = run->first + (unsigned)(piece->access_instr[i] - start);
            column[i] = (uint8_t)access_variant_of(run->block, index, piece->kind[i]);
            if (piece->access_instr[i] == last)
                variants->of_last[piece->kind[i]] = column[i];
        }
    }
    return column;
}
