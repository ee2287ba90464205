/* access_plan.h: a chunk's recipes, rewritten so that they run with few branches.
 *
 * Loads and additions are folded away, so that each address is one sum over *cells*: the registers as they
 * were at the block's entry, the record's values, and the results of what could not be folded.
 *
 *     LOAD rbx ; ACCESS rbx+8 ; ACCESS rsp-8 ; ADD rsp = rsp-8 ; ACCESS rsp-8
 *     becomes    value0+8, rsp-8, rsp-16; and afterwards rsp = rsp-8
 *
 * A register is written back only if some block of the chunk reads it before writing it. */
#ifndef FURROW_TRACE_REPLAY_PLAN_ACCESS_PLAN_H
#define FURROW_TRACE_REPLAY_PLAN_ACCESS_PLAN_H

#include "trace/codec/records.h"
#include "trace/replay/plan/routine_list.h"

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

/* What can change a call stack. At one position they happen in this order, with events after MOVE_PAUSE. */
enum move_kind {
    MOVE_CALL,
    MOVE_RETURN,
    MOVE_JUMP,       /* An indirect one. */
    MOVE_SWITCH,     /* sp was set afresh, as enum stack_load says. These four follow their instruction. */
    MOVE_PAUSE,      /* Only tells sp, since events or a MOVE_SWITCH follow. */
    MOVE_ENTER,      /* Precedes the first instruction of a function of interest. */
    MOVE_STUB,       /* Precedes that of its PLT stub. */
    MOVE_OTHER_STUB, /* Precedes the stub of another ifunc, which may lead to the same code. */
    MOVE_SHARED,     /* Precedes the first instruction of that code, in place of MOVE_ENTER. */
    /* In a function that holds inlined copies of one, wherever control may have entered or left a copy: */
    MOVE_INLINED,   /* Precedes an instruction of a copy. */
    MOVE_HOST,      /* Precedes any other. */
    MOVE_KINDS = 8, /* In an order. Later kinds count as the last, and have a `variant`. */
};

struct move_plan {
    struct sum sp;
    uint16_t order; /* position * MOVE_KINDS + kind, from the block's start. */
    uint8_t instruction, variant;
};

/* Sets entries[i] to MOVE_ENTER or a later kind where one precedes the block's instruction i. */
typedef void entry_finder(void *context, const struct block *block, uint8_t *entries);

struct move_request {
    entry_finder *find_entries; /* Or NULL. */
    void *context;
};

/* For one edge: its calculations, then its accesses and moves, then its write-backs. */
struct edge_plan {
    uint64_t sp_constant; /* The commonest write-back is sp = cells[sp_base] + sp_constant. */
    uint32_t first_group, first_calculation, first_write_back, first_move;
    uint16_t access_count; /* NO_PLAN if the edge must be played operation by operation. */
    uint16_t move_count;
    uint8_t calculation_count, write_back_count;
    uint8_t sp_base;
    uint8_t instruction_count, value_count;
    bool has_far_moves; /* sp at one of its moves does not follow from sp at its entry alone. */
    bool orders;        /* It has an OP_STAMP or an OP_ATOMIC. */
};

enum { NO_PLAN = UINT16_MAX };

/* All zeros is ready to be built. */
struct access_plan {
    const struct records *deferred; /* What it is to be built from when it is needed, or NULL. */
    bool sp_stands_alone; /* With moves: no other register carries into it from an earlier record. */
    bool has_routines;    /* `routines` replace all of the plan but its moves. */
    bool reads_pc;        /* As in access_plan_build_edge. */
    struct routine_list routines;
    struct buffer edges;        /* Of struct edge_plan. */
    struct buffer groups;       /* Of struct access_group; never empty. */
    struct buffer calculations; /* Of struct op, on cells. */
    struct buffer write_backs;  /* Of struct sum. */
    struct buffer moves;        /* Of struct move_plan. An edge has them even if it has no plan. */
};

/* With NULL for `moves`, none are planned. */
void access_plan_build(struct access_plan *plan, const struct records *records,
                       const struct move_request *moves);
/* Many chunks need no plan, since their records have routines and no stamps. access_plan_defer only remembers
 * the records, and access_plan_need then builds their plan, without moves. */
void access_plan_defer(struct access_plan *plan, const struct records *records);
const struct access_plan *access_plan_need(struct access_plan *plan);
/* A plan of just this edge, which holds in any chunk. With `reads_pc`, it takes the pc from its register. */
void access_plan_build_edge(struct access_plan *plan, const struct edge *edge, bool reads_pc);
void access_plan_free(struct access_plan *plan);

HOT_BODY uint64_t sum_value(const struct sum *sum, const uint64_t *cells)
{
    return cells[sum->base] + (cells[sum->index] << sum->shift) + sum->constant;
}

void access_plan_calculate(const struct access_plan *plan, const struct edge_plan *edge, uint64_t *cells);

/* Every sum is of the registers at the block's entry, so none may be stored before all are known. */
static inline void access_plan_write_back(const struct access_plan *plan, const struct edge_plan *edge,
                                          uint64_t *cells)
{
    const struct sum *sums = (const struct sum *)plan->write_backs.bytes + edge->first_write_back;
    uint64_t results[REGISTER_COUNT];
    for (unsigned i = 0; i < edge->write_back_count; i++)
        results[i] = sum_value(&sums[i], cells);
    for (unsigned i = 0; i < edge->write_back_count; i++)
        cells[sums[i].target] = results[i];
}

/* Fills the cells that the record's sums need, and leaves the registers alone. */
HOT_BODY void access_plan_enter(const struct access_plan *plan, const struct edge_plan *edge, uint64_t *cells,
                                const uint64_t *values)
{
    copy_record_values(cells + CELL_FIRST_VALUE, values, edge->value_count);
    if (edge->calculation_count)
        access_plan_calculate(plan, edge, cells);
}

HOT_BODY void access_plan_leave(const struct access_plan *plan, const struct edge_plan *edge, uint64_t *cells)
{
    uint64_t sp = cells[edge->sp_base] + edge->sp_constant;
    if (edge->write_back_count)
        access_plan_write_back(plan, edge, cells);
    cells[REGISTER_SP] = sp;
}

HOT_BODY uint64_t group_address(const struct access_group *group, size_t i, const uint64_t *cells)
{
    return cells[group->base[i]] + (cells[group->index[i]] << group->shift[i]) + group->constant[i];
}

#endif
