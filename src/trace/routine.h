/* routine.h: an edge's plan as x86-64 code, with the columns that are the same each time in front of it.
 *
 * Running a plan costs a few mispredicted branches a record, and a routine at most one. Only numbers of a
 * checked block reach the code, and it touches nothing but its four arguments. It needs BMI2. */
#ifndef FURROW_TRACE_ROUTINE_H
#define FURROW_TRACE_ROUTINE_H

#include "trace/access_plan.h"

enum { FIXED_ACCESSES = 8 };

struct fixed_group {
    int32_t pc_offset[FIXED_ACCESSES];
    uint16_t size[FIXED_ACCESSES];
    uint8_t kind[FIXED_ACCESSES], instruction[FIXED_ACCESSES];
};

/* Stores the record's addresses, and brings the registers up to its end. `cells` is scratch. */
typedef void routine_code(uint64_t *registers, const uint64_t *values, uint64_t *addresses,
                          uint64_t cells[CELL_COUNT]);

/* Even a routine without accesses has one. */
static inline size_t routine_group_count(size_t access_count)
{
    return (MAX(access_count, 1) + FIXED_ACCESSES - 1) / FIXED_ACCESSES;
}

/* Appends the groups, last first, and then the code, for the one edge of `plan`. False if that cannot be
 * done. */
bool routine_write(struct buffer *out, const struct access_plan *plan, uint64_t block_pc);

#endif
