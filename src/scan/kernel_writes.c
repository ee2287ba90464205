/* kernel_writes.c: pairs each thread's system call instruction with the events that follow it. */
#include "scan/kernel_writes.h"

/* A thread's latest, until it runs another instruction. */
struct open_call {
    uint64_t instr, pc;
    uint32_t window;
    bool warmup, in_function;
    struct system_call call;
};

struct range {
    uint64_t address;
    uint32_t size;
};

struct kernel_batches {
    const struct arch *arch;
    GHashTable *calls; /* By thread. */
    bool met_pointers;

    struct open_call writer; /* Of the ranges. */
    GArray *ranges;
    guint next_range;
};

struct kernel_batches *kernel_batches_new(const struct arch *arch)
{
    struct kernel_batches *batches = g_new0(struct kernel_batches, 1);
    batches->arch = arch;
    batches->calls = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    batches->ranges = g_array_new(false, false, sizeof(struct range));
    return batches;
}

void kernel_batches_free(struct kernel_batches *batches)
{
    if (!batches)
        return;
    g_hash_table_unref(batches->calls);
    g_array_unref(batches->ranges);
    g_free(batches);
}

static void take_instructions(struct kernel_batches *batches, const struct batch *batch)
{
    const struct run *run = &batch->flow.runs[batch->flow.run_count - 1];
    unsigned last = run->first + run->count - 1U;
    if (run->block->instructions[last].transfer != TRANSFER_SYSCALL) {
        g_hash_table_remove(batches->calls, GUINT_TO_POINTER(batch->thread));
        return;
    }
    struct open_call call = {batch->instr + batch->instruction_count - 1,
                             run->block->pc + (uint64_t)run->block->instructions[last].pc_offset,
                             batch->window,
                             batch->warmup,
                             batch->in_function,
                             .call.number = UINT32_MAX};
    g_hash_table_replace(batches->calls, GUINT_TO_POINTER(batch->thread), g_memdup2(&call, sizeof call));
}

static void add_range(void *ranges, uint64_t address, uint64_t size)
{
    g_array_append_vals(ranges, &(struct range){address, (uint32_t)size}, 1);
}

static void take_event(struct kernel_batches *batches, struct open_call *open, const struct event *event)
{
    if (event->type == EVENT_SYSCALL) {
        open->call.number = event->syscall.number;
        memcpy(open->call.arguments, event->syscall.arguments, sizeof open->call.arguments);
    } else if (event->type == EVENT_SYSCALL_RESULT) {
        open->call.result = event->syscall_result.value;
        batches->arch->list_kernel_writes(&open->call, (struct write_listener){add_range, batches->ranges});
        batches->met_pointers |= batches->arch->hides_kernel_writes(&open->call);
    } else if (event->type == EVENT_KERNEL_WRITE && event->kernel_write.size > 0 &&
               event->kernel_write.size <= INT32_MAX) {
        add_range(batches->ranges, event->kernel_write.address, event->kernel_write.size);
    }
    batches->writer = *open;
}

void kernel_batches_take(struct kernel_batches *batches, const struct batch *batch)
{
    batches->ranges->len = batches->next_range = 0;
    if (batch->type == BATCH_INSTRUCTIONS && batch->flow.run_count)
        take_instructions(batches, batch);
    struct open_call *open = batch->type == BATCH_EVENT
                                 ? g_hash_table_lookup(batches->calls, GUINT_TO_POINTER(batch->thread))
                                 : NULL;
    if (open && open->instr + 1 == batch->instr)
        take_event(batches, open, batch->event);
}

bool kernel_batches_next(struct kernel_batches *batches, struct batch *batch)
{
    if (batches->next_range == batches->ranges->len)
        return false;
    const struct range *range = &g_array_index(batches->ranges, struct range, batches->next_range++);
    const struct open_call *writer = &batches->writer;
    batch->type = BATCH_KERNEL_WRITE;
    batch->kernel_write =
        (struct kernel_write){range->address, writer->pc, writer->instr, range->size, &writer->call};
    batch->window = writer->window;
    batch->warmup = writer->warmup;
    batch->in_function = writer->in_function;
    batch->after_gap = false;
    return true;
}

bool kernel_batches_met_pointers(const struct kernel_batches *batches)
{
    return batches->met_pointers;
}
