/* routine.h: an edge's plan as x86-64 code, with the columns that are the same each time in front of it.
 *
 * Running a plan costs a few mispredicted branches a record, and a routine at most one. Only numbers of a
 * checked block reach the code, and it touches nothing but its four arguments. */
#ifndef FURROW_TRACE_REPLAY_JIT_ROUTINE_H
#define FURROW_TRACE_REPLAY_JIT_ROUTINE_H

#include "trace/replay/plan/access_plan.h"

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

/* How a kind of routine is made. */
struct routine_maker {
    /* Appends one for a plan that codegen.h can write, and returns where it is entered. If it makes none, it
     * appends nothing and returns NO_ENTRY. */
    size_t (*write)(const void *context, struct buffer *out, const struct access_plan *plan,
                    const struct edge *edge);
    const void *context;
    uint16_t worthwhile_runs;
    bool is_by_shape; /* The code reads its block's pc from REGISTER_PC, so it serves every block of a shape.
                       */
};

#define NO_ENTRY SIZE_MAX

/* Those of this file: the groups, last first, and then the code. */
extern const struct routine_maker address_routines;

#endif
