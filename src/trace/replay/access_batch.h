/* access_batch.h: data accesses as columns, the form in which readers get them. */
#ifndef FURROW_TRACE_REPLAY_ACCESS_BATCH_H
#define FURROW_TRACE_REPLAY_ACCESS_BATCH_H

#include <stddef.h>
#include <stdint.h>

enum { ACCESS_BATCH_CAPACITY = 2048 };

/* Data accesses in program order, as columns. There are no fetches: steps give those. */
struct access_batch {
    size_t count;
    uint64_t address[ACCESS_BATCH_CAPACITY];
    uint64_t pc[ACCESS_BATCH_CAPACITY];
    uint64_t instr[ACCESS_BATCH_CAPACITY];
    uint32_t size[ACCESS_BATCH_CAPACITY];
    uint8_t kind[ACCESS_BATCH_CAPACITY]; /* enum access_kind */
    uint8_t slack[8];                    /* So that any column can be read a vector at a time. */
};

/* The first access, from `first` on, whose instruction is not before `instr`; or `count`. */
static inline size_t accesses_before(const uint64_t *instrs, size_t first, size_t count, uint64_t instr)
{
    enum { STRIDE = 16 };
    while (first + STRIDE <= count && instrs[first + STRIDE - 1] < instr)
        first += STRIDE;
    if (first + STRIDE > count) {
        while (first < count && instrs[first] < instr)
            first++;
        return first;
    }
    for (size_t step = STRIDE / 2; step > 0; step /= 2)
        first += step & -(size_t)(instrs[first + step - 1] < instr);
    return first;
}

#endif
