#include "trace/replay/jit/routine.h"

#include "trace/replay/jit/codegen.h"

static void put_groups(struct buffer *out, const struct access_group *groups, unsigned count,
                       uint64_t block_pc)
{
    for (size_t left = routine_group_count(count); left-- > 0;) {
        struct fixed_group fixed = {0};
        for (size_t i = 0, done = left * FIXED_ACCESSES; i < FIXED_ACCESSES && done < count; i++, done++) {
            const struct access_group *group = &groups[done / GROUP_ACCESSES];
            fixed.pc_offset[i] = (int32_t)(group->pc[done % GROUP_ACCESSES] - block_pc);
            fixed.size[i] = (uint16_t)group->size[done % GROUP_ACCESSES];
            fixed.kind[i] = group->kind[done % GROUP_ACCESSES];
            fixed.instruction[i] = (uint8_t)group->instruction[done % GROUP_ACCESSES];
        }
        buffer_put(out, &fixed, sizeof fixed);
    }
}

static size_t write_routine(G_GNUC_UNUSED const void *context, struct buffer *out,
                            const struct access_plan *plan, const struct edge *edge)
{
    const struct access_group *groups = (const struct access_group *)plan->groups.bytes;
    unsigned count = ((const struct edge_plan *)plan->edges.bytes)->access_count;
    put_groups(out, groups, count, edge->block->pc);
    size_t entry = out->size;
    struct codegen codegen = codegen_start(out, plan);
    for (unsigned i = 0; i < count; i++)
        codegen_with_memory(&codegen, X86_STORE, codegen_sum(&codegen, planned_address(groups, i)),
                            codegen_element(REGISTER_RDX, i));
    codegen_finish(&codegen, plan);
    return entry;
}

const struct routine_maker address_routines = {write_routine, .worthwhile_runs = 8, .is_by_shape = true};
