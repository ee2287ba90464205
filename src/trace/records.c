#include "trace/records.h"

void records_reset(struct records *records, size_t step_capacity)
{
    records->edge_count = records->step_count = records->value_count = 0;
    records->slot_count = records->site_count = 0;
    records->edges = buffer_as_array(&records->edge_memory, 0, sizeof(struct edge));
    records->steps = buffer_as_array(&records->step_memory, step_capacity, sizeof(uint32_t));
}

void records_reserve_values(struct records *records, size_t capacity)
{
    records->values = buffer_as_array(&records->value_memory, capacity + VALUES_SLACK, sizeof(uint64_t));
}

void records_free(struct records *records)
{
    buffer_free(&records->edge_memory);
    buffer_free(&records->step_memory);
    buffer_free(&records->value_memory);
}

/* Makes the edge cover `instruction_count` instructions, no fewer than it does. */
static void extend_edge(struct edge *edge, uint8_t instruction_count)
{
    const struct block *block = edge->block;
    edge->instruction_count = instruction_count;
    for (; edge->op_count < block->op_count; edge->op_count++) {
        const struct op *op = &block->ops[edge->op_count];
        if (op->instruction >= instruction_count)
            break;
        bool fixed = op_makes_accesses(op) && !op_varies(op);
        edge->value_count += op->code == OP_LOAD;
        edge->reads += fixed & (op->kind == ACCESS_READ);
        edge->writes += fixed & (op->kind == ACCESS_WRITE);
        edge->varies |= op_varies(op);
        edge->has_stamps |= op->code == OP_STAMP;
        edge->has_checks |= op->code == OP_CHECK;
    }
}

static uint32_t append_edge(struct records *records, const struct edge *edge)
{
    buffer_reserve(&records->edge_memory, sizeof *edge);
    records->edge_memory.size += sizeof *edge;
    records->edges = (struct edge *)records->edge_memory.bytes;
    records->edges[records->edge_count] = *edge;
    return records->edge_count++;
}

uint32_t records_add_block(struct records *records, const struct block *block)
{
    uint32_t first = records->edge_count;
    struct edge edge = {.block = block, .slot = records->slot_count++, .first_site = records->site_count};
    for (; edge.exit < block->exit_count; edge.exit++) {
        edge.taken = block->exits[edge.exit].taken;
        extend_edge(&edge, block->exits[edge.exit].instruction_count);
        append_edge(records, &edge);
    }
    records->site_count += edge.value_count;
    return first;
}

uint32_t records_add_cut(struct records *records, uint32_t sibling, uint8_t instruction_count)
{
    const struct edge *whole = &records->edges[sibling];
    struct edge edge = {
        .block = whole->block, .slot = whole->slot, .first_site = whole->first_site, .exit = LOG_EXIT_CUT};
    extend_edge(&edge, instruction_count);
    return append_edge(records, &edge);
}

void records_count_fixed(const struct records *records, uint64_t counts[ACCESS_KINDS])
{
    for (uint32_t i = 0; i < records->edge_count; i++) {
        const struct edge *edge = &records->edges[i];
        counts[ACCESS_FETCH] += (uint64_t)edge->runs * edge->instruction_count;
        counts[ACCESS_READ] += (uint64_t)edge->runs * edge->reads;
        counts[ACCESS_WRITE] += (uint64_t)edge->runs * edge->writes;
    }
}

bool edge_count_varying(const struct edge *edge, const uint64_t *values, uint64_t counts[ACCESS_KINDS])
{
    uint64_t registers[REGISTER_COUNT] = {[REGISTER_PC] = edge->block->pc};
    uint64_t own[ACCESS_KINDS] = {0};
    for (unsigned i = 0; i < edge->op_count; i++) {
        const struct op *op = &edge->block->ops[i];
        op_run(op, registers, &values);
        if (op_varies(op) && !op_count_accesses(op, registers, own))
            return false;
    }
    for (unsigned kind = 0; kind < ACCESS_KINDS; kind++)
        counts[kind] += own[kind];
    return true;
}

uint64_t edge_latest_stamp(const struct edge *edge, const uint64_t *values)
{
    uint64_t registers[REGISTER_COUNT] = {[REGISTER_PC] = edge->block->pc};
    uint64_t latest = 0;
    for (unsigned i = 0; i < edge->op_count; i++) {
        const struct op *op = &edge->block->ops[i];
        op_run(op, registers, &values);
        if (op->code == OP_STAMP)
            latest = MAX(latest, registers[op->base]);
    }
    return latest;
}
