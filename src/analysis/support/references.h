/* references.h: a batch as a model of memory sees it: fetches and data accesses in program order, in one
 * address space for all processes, some of which only warm the model. Use these from one thread at a time. */
#ifndef FURROW_ANALYSIS_SUPPORT_REFERENCES_H
#define FURROW_ANALYSIS_SUPPORT_REFERENCES_H

#include "arch/access_variant.h"
#include "base/map64.h"
#include "scan/memory/canonical_code.h"
#include "scan/scan.h"

/* An address of the batch, XOR this, is a *flat* address: one that no other process has. */
static inline uint64_t batch_space_bits(const struct batch *batch)
{
    return (uint64_t)batch->space << SPACE_SHIFT;
}

/* Where that byte lies among the memory of all processes: at its common address if it is shared, and
 * otherwise at its flat one. */
static inline uint64_t batch_locate(const struct batch *batch, uint64_t address)
{
    uint64_t shift = batch->memory.views ? views_shift(batch->memory.views, address) : 0;
    return shift ? address + shift : address ^ batch_space_bits(batch);
}

struct reference {
    uint64_t address, pc, instr;
    uint32_t size;
    enum access_kind kind;
    bool kept;
    uint8_t variant; /* enum access_variant; 0 stands for the kind too. */
};

/* Start with all zeros but `batch`. */
struct references {
    const struct batch *batch;
    size_t next_access, next_run;
    uint32_t fetched;
    /* The latest instruction. The block is NULL while that is one of an earlier batch. */
    const struct block *block;
    unsigned index, end;
};

static inline struct reference batch_access(const struct batch *batch, size_t i)
{
    return (struct reference){batch->accesses.address[i],
                              batch->accesses.pc ? batch->accesses.pc[i] : 0,
                              batch->accesses.instr[i],
                              batch->accesses.size[i],
                              batch->accesses.kind[i],
                              access_is_kept(&batch->accesses, i),
                              batch->accesses.variant ? batch->accesses.variant[i] : 0};
}

static inline bool references_next(struct references *walk, struct reference *out)
{
    const struct batch *batch = walk->batch;
    uint64_t instr = batch->instr + walk->fetched;
    if (walk->next_access < batch->accesses.count && batch->accesses.instr[walk->next_access] < instr) {
        *out = batch_access(batch, walk->next_access++);
        return true;
    }
    for (walk->index++; walk->index >= walk->end; walk->next_run++) {
        if (walk->next_run == batch->flow.run_count)
            return false;
        const struct run *run = &batch->flow.runs[walk->next_run];
        walk->block = run->block;
        walk->index = run->first;
        walk->end = run->first + run->count;
    }
    const struct instruction *instruction = &walk->block->instructions[walk->index];
    uint64_t pc = walk->block->pc + (uint64_t)instruction->pc_offset;
    *out = (struct reference){pc, pc, instr, instruction->length, ACCESS_FETCH, batch->flow.kept, 0};
    walk->fetched++;
    return true;
}

/* Besides what the trace marks as warm-up, each thread's first `instructions` in the scan only warm. */
struct warming {
    uint64_t instructions;
    struct map64 seen; /* By thread: one more than its instructions so far. */
};

/* Call it once for each batch. References count if their `instr` is at least the result. */
static inline uint64_t warming_end(struct warming *warming, const struct batch *batch)
{
    uint64_t end = 0;
    if (warming->instructions) {
        uint64_t *seen = map64_at(&warming->seen, batch->thread), before = *seen ? *seen - 1 : 0;
        *seen = before + batch->instruction_count + 1;
        if (before <= warming->instructions)
            end = batch->instr + MIN(warming->instructions - before, batch->instruction_count);
    }
    return batch->warmup ? UINT64_MAX : end;
}

static inline uint64_t batch_warmup_instructions(const struct batch *batch, uint64_t warm_end)
{
    return MIN(warm_end - MIN(warm_end, batch->instr), batch->instruction_count);
}

#endif
