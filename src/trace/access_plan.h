/* access_plan.h: a chunk's recipes, rewritten so that they run with few branches.
 *
 * Loads and additions are folded away, so that each address is one sum over *cells*: the registers as they
 * were at the block's entry, the record's values, and the results of what could not be folded.
 *
 *     LOAD rbx ; ACCESS rbx+8 ; ACCESS rsp-8 ; ADD rsp = rsp-8 ; ACCESS rsp-8
 *     becomes    value0+8, rsp-8, rsp-16; and afterwards rsp = rsp-8
 *
 * A register is written back only if some block of the chunk reads it before writing it. */
#ifndef FURROW_TRACE_ACCESS_PLAN_H
#define FURROW_TRACE_ACCESS_PLAN_H

#include "trace/records.h"

enum {
    CELL_FIRST_VALUE = REGISTER_COUNT,
    CELL_FIRST_RESULT = CELL_FIRST_VALUE + VALUES_SLACK,
    CELL_COUNT = 256,
    GROUP_ACCESSES = 4,
};

/* cells[base] + (cells[index] << shift) + constant */
struct sum {
    uint64_t constant;
    uint8_t base, index, shift;
    uint8_t target; /* The register, where the sum is written back. */
};

/* Accesses are made a group at a time, and those past the record's last are overwritten by the next. */
struct access_group {
    uint64_t constant[GROUP_ACCESSES], pc[GROUP_ACCESSES], instruction[GROUP_ACCESSES];
    uint32_t size[GROUP_ACCESSES];
    uint8_t kind[GROUP_ACCESSES], base[GROUP_ACCESSES], index[GROUP_ACCESSES], shift[GROUP_ACCESSES];
};

/* For one edge: its calculations, then its accesses, then its write-backs. */
struct edge_plan {
    uint64_t rsp_constant; /* The commonest write-back is rsp = cells[rsp_base] + rsp_constant. */
    uint32_t first_group, first_calculation, first_write_back;
    uint16_t access_count; /* NO_PLAN if the edge must be played operation by operation. */
    uint8_t calculation_count, write_back_count;
    uint8_t rsp_base;
    uint8_t instruction_count, value_count;
};

enum { NO_PLAN = UINT16_MAX };

/* All zeros is ready to be built. */
struct access_plan {
    struct buffer edges;        /* Of struct edge_plan. */
    struct buffer groups;       /* Of struct access_group; never empty. */
    struct buffer calculations; /* Of struct op, on cells. */
    struct buffer write_backs;  /* Of struct sum. */
};

void access_plan_build(struct access_plan *plan, const struct records *records);
void access_plan_free(struct access_plan *plan);

#endif
