/* references.h: a piece as a model of memory sees it: fetches and data accesses in program order, in one
 * address space for all processes, some of which only warm the model. Use these from one thread at a time. */
#ifndef FURROW_ANALYSIS_SUPPORT_REFERENCES_H
#define FURROW_ANALYSIS_SUPPORT_REFERENCES_H

#include "arch/x86_64/access_variant.h"
#include "base/map64.h"
#include "scan/memory/code_homes.h"
#include "scan/scan.h"

/* An address of the piece, XOR this, is a *flat* address: one that no other process has. */
static inline uint64_t piece_space_bits(const struct piece *piece)
{
    return (uint64_t)piece->space << SPACE_SHIFT;
}

/* Where that byte lies among the memory of all processes: at its common address if it is shared, and
 * otherwise at its flat one. */
static inline uint64_t piece_locate(const struct piece *piece, uint64_t address)
{
    uint64_t shift = piece->views ? views_shift(piece->views, address) : 0;
    return shift ? address + shift : address ^ piece_space_bits(piece);
}

struct reference {
    uint64_t address, pc, instr;
    uint32_t size;
    enum access_kind kind;
    bool kept;
    uint8_t variant; /* enum access_variant; 0 stands for the kind too. */
};

/* Start with all zeros but `piece`. */
struct references {
    const struct piece *piece;
    size_t next_access, next_run;
    uint32_t fetched;
    /* The latest instruction. The block is NULL while that is one of an earlier piece. */
    const struct block *block;
    unsigned index, end;
};

static inline struct reference piece_access(const struct piece *piece, size_t i)
{
    return (struct reference){piece->address[i],
                              piece->pc ? piece->pc[i] : 0,
                              piece->access_instr[i],
                              piece->size[i],
                              piece->kind[i],
                              !piece->kept || piece->kept[i],
                              piece->variant ? piece->variant[i] : 0};
}

static inline bool references_next(struct references *walk, struct reference *out)
{
    const struct piece *piece = walk->piece;
    uint64_t instr = piece->instr + walk->fetched;
    if (walk->next_access < piece->access_count && piece->access_instr[walk->next_access] < instr) {
        *out = piece_access(piece, walk->next_access++);
        return true;
    }
    for (walk->index++; walk->index >= walk->end; walk->next_run++) {
        if (walk->next_run == piece->run_count)
            return false;
        const struct run *run = &piece->runs[walk->next_run];
        walk->block = run->block;
        walk->index = run->first;
        walk->end = run->first + run->count;
    }
    const struct instruction *instruction = &walk->block->instructions[walk->index];
    uint64_t pc = walk->block->pc + (uint64_t)instruction->pc_offset;
    *out = (struct reference){pc, pc, instr, instruction->length, ACCESS_FETCH, piece->fetch_kept, 0};
    walk->fetched++;
    return true;
}

/* Besides what the trace marks as warm-up, each thread's first `instructions` in the scan only warm. */
struct warming {
    uint64_t instructions;
    struct map64 seen; /* By thread: one more than its instructions so far. */
};

/* Call it once for each piece. References count if their `instr` is at least the result. */
static inline uint64_t warming_end(struct warming *warming, const struct piece *piece)
{
    uint64_t end = 0;
    if (warming->instructions) {
        uint64_t *seen = map64_at(&warming->seen, piece->thread), before = *seen ? *seen - 1 : 0;
        *seen = before + piece->instruction_count + 1;
        if (before <= warming->instructions)
            end = piece->instr + MIN(warming->instructions - before, piece->instruction_count);
    }
    return piece->warmup ? UINT64_MAX : end;
}

static inline uint64_t piece_warmup_instructions(const struct piece *piece, uint64_t warm_end)
{
    return MIN(warm_end - MIN(warm_end, piece->instr), piece->instruction_count);
}

#endif
