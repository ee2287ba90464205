#include "trace/replay/plan/access_plan.h"

#include "arch/arch.h"

/* No operation needs more new cells than this, and nor does the write-back of sp. */
enum { CELLS_AN_OP = 3 };
enum { PREFETCH_EDGES = 16 };

/* Works through one block's recipe. */
struct recipe_planner {
    struct access_plan *plan;
    const struct block *block;
    struct edge_plan so_far;
    unsigned next_op, next_value;
    uint32_t written; /* The registers that `contents` describes. */
    struct sum contents[REGISTER_COUNT];
    const struct move_request *moves;
    unsigned next_instruction; /* The first whose moves are not planned. */
    unsigned next_asked;       /* The operation that sets_sp_afresh has reached. */
    uint8_t entries[BLOCK_MAX_INSTRUCTIONS];
};

static struct sum sum_of_cell(unsigned cell)
{
    return (struct sum){.base = (uint8_t)cell, .index = REGISTER_ZERO};
}

static struct sum contents_of(const struct recipe_planner *planner, unsigned number)
{
    if (planner->written >> number & 1)
        return planner->contents[number];
    if (number == REGISTER_PC && !planner->plan->reads_pc)
        return (struct sum){.constant = planner->block->pc, .base = REGISTER_ZERO, .index = REGISTER_ZERO};
    return sum_of_cell(number);
}

static struct sum calculate(struct recipe_planner *planner, struct op op)
{
    op.target = (uint8_t)(CELL_FIRST_RESULT + planner->so_far.calculation_count++);
    buffer_put(&planner->plan->calculations, &op, sizeof op);
    return sum_of_cell(op.target);
}

static struct op addition(struct sum sum)
{
    return (struct op){.code = OP_ADD,
                       .base = sum.base,
                       .index = sum.index,
                       .shift = sum.shift,
                       .constant = (int64_t)sum.constant};
}

/* The same value as one cell plus a constant. */
static struct sum without_index(struct recipe_planner *planner, struct sum sum)
{
    return sum.index == REGISTER_ZERO ? sum : calculate(planner, addition(sum));
}

/* base + (index << shift) + constant of `op`, with `base` in place of its own. */
static struct sum add_operand(struct recipe_planner *planner, struct sum base, const struct op *op)
{
    if (op->index != REGISTER_ZERO) {
        struct sum index = without_index(planner, contents_of(planner, op->index));
        base = without_index(planner, base);
        base.index = index.base;
        base.shift = op->shift;
        base.constant += index.constant << op->shift;
    }
    base.constant += (uint64_t)op->constant;
    return base;
}

static struct sum result_of(struct recipe_planner *planner, const struct op *op)
{
    struct sum base = contents_of(planner, op->base);
    struct op calculation;
    if (op->code == OP_LOAD || op->code == OP_ADD) {
        struct sum sum = op->code == OP_LOAD ? sum_of_cell(CELL_FIRST_VALUE + planner->next_value++)
                                             : add_operand(planner, base, op);
        if (!op->narrow)
            return sum;
        calculation = addition(sum);
    } else {
        calculation = addition(add_operand(planner, sum_of_cell(REGISTER_ZERO), op));
        bool is_cell = base.index == REGISTER_ZERO && base.constant == 0;
        calculation.base = is_cell ? base.base : calculate(planner, addition(base)).base;
        calculation.code = op->code;
        calculation.size = op->size;
    }
    calculation.narrow = op->narrow;
    return calculate(planner, calculation);
}

static void add_empty_group(struct buffer *groups)
{
    memset(buffer_reserve(groups, sizeof(struct access_group)), 0, sizeof(struct access_group));
    groups->size += sizeof(struct access_group);
}

static void plan_access(struct recipe_planner *planner, const struct op *op)
{
    struct buffer *groups = &planner->plan->groups;
    unsigned i = planner->so_far.access_count++ % GROUP_ACCESSES;
    if (i == 0)
        add_empty_group(groups);
    struct sum address = add_operand(planner, contents_of(planner, op->base), op);
    struct access_group *group = (struct access_group *)(groups->bytes + groups->size) - 1;
    group->constant[i] = address.constant;
    group->base[i] = address.base;
    group->index[i] = address.index;
    group->shift[i] = address.shift;
    group->pc[i] = instruction_pc(planner->block, op->instruction);
    group->instruction[i] = op->instruction;
    group->size[i] = op->size;
    group->kind[i] = op->kind;
}

/* Those of the instructions below that index. False at an operation that cannot be planned. */
static bool plan_ops(struct recipe_planner *planner, unsigned instruction_limit)
{
    for (; planner->so_far.calculation_count <= CELL_COUNT - CELL_FIRST_RESULT - CELLS_AN_OP;
         planner->next_op++) {
        if (planner->next_op == planner->block->op_count)
            return true;
        const struct op *op = &planner->block->ops[planner->next_op];
        if (op->instruction >= instruction_limit)
            return true;
        planner->so_far.orders |= op->code == OP_STAMP || op->code == OP_ATOMIC;
        if (op->code == OP_ACCESS) {
            plan_access(planner, op);
        } else if (op_writes_register(op)) {
            planner->contents[op->target] = result_of(planner, op);
            planner->written |= 1U << op->target;
        } else if (op_makes_accesses(op)) {
            break;
        }
    }
    return false;
}

/* Where the operations before it cannot be planned, nor can the edge, and the sum goes unused. */
static void plan_move(struct recipe_planner *planner, enum move_kind kind, unsigned instruction)
{
    unsigned position = instruction + (kind < MOVE_PAUSE);
    plan_ops(planner, position);
    unsigned ordered = MIN(kind, MOVE_KINDS - 1);
    struct move_plan move = {contents_of(planner, REGISTER_SP), (uint16_t)(position * MOVE_KINDS + ordered),
                             (uint8_t)instruction, (uint8_t)(kind - ordered)};
    buffer_put(&planner->plan->moves, &move, sizeof move);
    planner->so_far.move_count++;
    planner->so_far.has_far_moves |= move.sp.base != REGISTER_SP || move.sp.index != REGISTER_ZERO;
}

static bool loads_sp(const struct block *block, unsigned instruction)
{
    return arch_of_block(block)->stack_load(instruction_code(block, instruction),
                                            block->instructions[instruction].length) != STACK_LOAD_NONE;
}

/* Operations may be asked about only in the order of their instructions. */
static bool sets_sp_afresh(struct recipe_planner *planner, unsigned instruction)
{
    const struct block *block = planner->block;
    bool sets = false;
    for (; planner->next_asked < block->op_count; planner->next_asked++) {
        const struct op *op = &block->ops[planner->next_asked];
        if (op->instruction > instruction)
            break;
        sets |= op->instruction == instruction && op->target == REGISTER_SP && op_writes_register(op) &&
                (op->code == OP_LOAD || op->base != REGISTER_SP);
    }
    return sets && loads_sp(block, instruction);
}

static void plan_moves(struct recipe_planner *planner, unsigned instruction_limit)
{
    for (; planner->next_instruction < instruction_limit; planner->next_instruction++) {
        unsigned i = planner->next_instruction, transfer = planner->block->instructions[i].transfer;
        bool switches = transfer == TRANSFER_NONE && sets_sp_afresh(planner, i);
        if (switches)
            plan_move(planner, MOVE_PAUSE, i);
        if (planner->entries[i])
            plan_move(planner, planner->entries[i], i);
        if (transfer == TRANSFER_CALL || transfer == TRANSFER_INDIRECT_CALL)
            plan_move(planner, MOVE_CALL, i);
        else if (transfer == TRANSFER_RETURN)
            plan_move(planner, MOVE_RETURN, i);
        else if (transfer == TRANSFER_INDIRECT_JUMP)
            plan_move(planner, MOVE_JUMP, i);
        else if (switches)
            plan_move(planner, MOVE_SWITCH, i);
    }
}

static struct edge_plan plan_exit(struct recipe_planner *planner, const struct edge *edge, uint32_t carried)
{
    struct buffer *write_backs = &planner->plan->write_backs;
    struct sum sp = without_index(planner, contents_of(planner, REGISTER_SP));
    struct edge_plan plan = planner->so_far;
    plan.sp_base = sp.base;
    plan.sp_constant = sp.constant;
    plan.instruction_count = edge->instruction_count;
    plan.value_count = edge->value_count;
    plan.first_write_back = (uint32_t)(write_backs->size / sizeof(struct sum));
    for (uint32_t left = planner->written & carried & ~(1U << REGISTER_SP); left; left &= left - 1) {
        struct sum sum = planner->contents[__builtin_ctz(left)];
        sum.target = (uint8_t)__builtin_ctz(left);
        buffer_put(write_backs, &sum, sizeof sum);
        plan.write_back_count++;
    }
    return plan;
}

static void start_block(struct recipe_planner *planner, const struct block *block)
{
    planner->block = block;
    planner->next_op = planner->next_value = planner->written = planner->next_instruction =
        planner->next_asked = 0;
    planner->so_far = (struct edge_plan){
        .first_group = (uint32_t)(planner->plan->groups.size / sizeof(struct access_group)),
        .first_calculation = (uint32_t)(planner->plan->calculations.size / sizeof(struct op)),
        .first_move = (uint32_t)(planner->plan->moves.size / sizeof(struct move_plan)),
    };
    if (planner->moves && planner->moves->find_entries) {
        memset(planner->entries, 0, block->instruction_count);
        planner->moves->find_entries(planner->moves->context, block, planner->entries);
    }
}

static void prefetch_later_block(const struct records *records, uint32_t edge)
{
    if (edge + 2 * PREFETCH_EDGES >= records->edge_count)
        return;
    __builtin_prefetch(records->edges[edge + 2 * PREFETCH_EDGES].block);
    const struct edge *later = &records->edges[edge + PREFETCH_EDGES];
    if (later->exit == 0) {
        prefetch_ops(later->block);
        __builtin_prefetch(later->block->instructions);
    }
}

/* Among the operations that run. A cut goes over its block's again. */
static uint32_t carried_registers(const struct records *records)
{
    uint32_t carried = 0, written = 0;
    for (uint32_t i = 0, next_op = 0; i < records->edge_count; i++) {
        const struct edge *edge = &records->edges[i];
        prefetch_later_block(records, i);
        if (edge->exit == 0 || edge->exit == LOG_EXIT_CUT)
            next_op = written = 0;
        for (; edge->runs && next_op < edge->op_count; next_op++) {
            const struct op *op = &edge->block->ops[next_op];
            uint32_t target = 1U << op->target, writes = op_writes_register(op) ? target : 0;
            carried |= (1U << op->base | 1U << op->index | (target ^ writes)) & ~written;
            written |= writes;
        }
    }
    return carried;
}

static bool sp_stands_alone(const struct records *records)
{
    for (uint32_t i = 0, next_op = 0, evident = 0; i < records->edge_count; i++) {
        const struct edge *edge = &records->edges[i];
        if (edge->exit == 0 || edge->exit == LOG_EXIT_CUT) {
            next_op = 0;
            evident = SELF_EVIDENT | 1U << REGISTER_SP;
        }
        for (; edge->runs && next_op < edge->op_count; next_op++) {
            evident = op_keep_evident(&edge->block->ops[next_op], evident);
            if (!(evident >> REGISTER_SP & 1))
                return false;
        }
    }
    return true;
}

static void build(struct access_plan *plan, const struct records *records, const struct move_request *moves,
                  uint32_t carried)
{
    plan->deferred = NULL;
    plan->sp_stands_alone = moves && sp_stands_alone(records);
    struct edge_plan *plans = buffer_as_array(&plan->edges, records->edge_count, sizeof *plans);
    plan->groups.size = plan->calculations.size = plan->write_backs.size = plan->moves.size = 0;
    buffer_reserve(&plan->moves, 0); /* Readers point into it even if it is empty. */
    struct recipe_planner planner = {.plan = plan, .moves = moves};
    for (uint32_t i = 0; i < records->edge_count; i++) {
        const struct edge *edge = &records->edges[i];
        prefetch_later_block(records, i);
        if (edge->exit == 0 || edge->exit == LOG_EXIT_CUT)
            start_block(&planner, edge->block);
        g_assert(planner.block); /* A block's exits lie together, from its first. */
        if (edge->runs && moves)
            plan_moves(&planner, edge->instruction_count);
        if (edge->runs && edge->exit != LOG_EXIT_CUT && plan_ops(&planner, edge->instruction_count))
            plans[i] = plan_exit(&planner, edge, carried);
        else
            plans[i] = (struct edge_plan){.access_count = NO_PLAN,
                                          .has_far_moves = true,
                                          .first_move = planner.so_far.first_move,
                                          .move_count = planner.so_far.move_count};
    }
    add_empty_group(&plan->groups); /* An edge's first group is read even if it has no accesses. */
}

void access_plan_build(struct access_plan *plan, const struct records *records,
                       const struct move_request *moves)
{
    plan->has_routines = false;
    build(plan, records, moves, carried_registers(records));
}

void access_plan_defer(struct access_plan *plan, const struct records *records)
{
    plan->deferred = records;
    plan->has_routines = false;
}

const struct access_plan *access_plan_need(struct access_plan *plan)
{
    if (plan->deferred)
        build(plan, plan->deferred, NULL, carried_registers(plan->deferred));
    return plan;
}

void access_plan_build_edge(struct access_plan *plan, const struct edge *edge, bool reads_pc)
{
    plan->reads_pc = reads_pc;
    struct edge only = *edge;
    only.exit = 0;
    build(plan, &(struct records){.edges = &only, .edge_count = 1}, NULL, UINT32_MAX);
}

void access_plan_free(struct access_plan *plan)
{
    routine_list_free(&plan->routines);
    buffer_free(&plan->edges);
    buffer_free(&plan->groups);
    buffer_free(&plan->calculations);
    buffer_free(&plan->write_backs);
    buffer_free(&plan->moves);
}

void access_plan_calculate(const struct access_plan *plan, const struct edge_plan *edge, uint64_t *cells)
{
    const struct op *ops = (const struct op *)plan->calculations.bytes + edge->first_calculation;
    for (unsigned i = 0; i < edge->calculation_count; i++)
        cells[ops[i].target] = op_result(&ops[i], cells);
}
