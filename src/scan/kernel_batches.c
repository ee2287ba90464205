/* kernel_batches.c: pairs each thread's system call instruction with the events that follow it. */
#include "scan/kernel_batches.h"

#include "arch/x86_64/kernel_writes.h"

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

struct kernel_pieces {
    GHashTable *calls; /* By thread. */
    bool met_pointers;

    struct open_call writer; /* Of the ranges. */
    GArray *ranges;
    guint next_range;
    uint64_t address[8], pc[8], instr[8]; /* Columns, with their slack. */
    uint32_t size[8];
    uint8_t kind[8];
};

struct kernel_pieces *kernel_pieces_new(void)
{
    struct kernel_pieces *pieces = g_new0(struct kernel_pieces, 1);
    pieces->calls = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    pieces->ranges = g_array_new(false, false, sizeof(struct range));
    return pieces;
}

void kernel_pieces_free(struct kernel_pieces *pieces)
{
    if (!pieces)
        return;
    g_hash_table_unref(pieces->calls);
    g_array_unref(pieces->ranges);
    g_free(pieces);
}

static void take_instructions(struct kernel_pieces *pieces, const struct piece *piece)
{
    const struct run *run = &piece->runs[piece->run_count - 1];
    unsigned last = run->first + run->count - 1U;
    if (run->block->instructions[last].transfer != TRANSFER_SYSCALL) {
        g_hash_table_remove(pieces->calls, GUINT_TO_POINTER(piece->thread));
        return;
    }
    struct open_call call = {piece->instr + piece->instruction_count - 1,
                             run->block->pc + (uint64_t)run->block->instructions[last].pc_offset,
                             piece->window,
                             piece->warmup,
                             piece->in_function,
                             .call.number = UINT32_MAX};
    g_hash_table_replace(pieces->calls, GUINT_TO_POINTER(piece->thread), g_memdup2(&call, sizeof call));
}

static void add_range(void *ranges, uint64_t address, uint64_t size)
{
    g_array_append_vals(ranges, &(struct range){address, (uint32_t)size}, 1);
}

static void take_event(struct kernel_pieces *pieces, struct open_call *open, const struct event *event)
{
    if (event->type == EVENT_SYSCALL) {
        open->call.number = event->syscall.number;
        memcpy(open->call.arguments, event->syscall.arguments, sizeof open->call.arguments);
    } else if (event->type == EVENT_SYSCALL_RESULT) {
        open->call.result = event->syscall_result.value;
        kernel_writes_list(&open->call, (struct write_listener){add_range, pieces->ranges});
        pieces->met_pointers |= kernel_writes_hide(&open->call);
    } else if (event->type == EVENT_KERNEL_WRITE && event->kernel_write.size > 0 &&
               event->kernel_write.size <= INT32_MAX) {
        add_range(pieces->ranges, event->kernel_write.address, event->kernel_write.size);
    }
    pieces->writer = *open;
}

void kernel_pieces_take(struct kernel_pieces *pieces, const struct piece *piece)
{
    pieces->ranges->len = pieces->next_range = 0;
    if (piece->run_count)
        take_instructions(pieces, piece);
    struct open_call *open =
        piece->event ? g_hash_table_lookup(pieces->calls, GUINT_TO_POINTER(piece->thread)) : NULL;
    if (open && open->instr + 1 == piece->instr)
        take_event(pieces, open, piece->event);
}

bool kernel_pieces_next(struct kernel_pieces *pieces, struct piece *piece)
{
    if (pieces->next_range == pieces->ranges->len)
        return false;
    const struct range *range = &g_array_index(pieces->ranges, struct range, pieces->next_range++);
    const struct open_call *writer = &pieces->writer;
    piece->address = memcpy(pieces->address, &range->address, sizeof range->address);
    piece->size = memcpy(pieces->size, &range->size, sizeof range->size);
    piece->pc = memcpy(pieces->pc, &writer->pc, sizeof writer->pc);
    piece->access_instr = memcpy(pieces->instr, &writer->instr, sizeof writer->instr);
    piece->kind = memset(pieces->kind, ACCESS_KERNEL, 1);
    piece->access_count = 1;
    piece->window = writer->window;
    piece->warmup = writer->warmup;
    piece->in_function = writer->in_function;
    piece->event = NULL;
    piece->after_gap = piece->is_background = false;
    piece->kernel_call = &writer->call;
    return true;
}

bool kernel_pieces_met_pointers(const struct kernel_pieces *pieces)
{
    return pieces->met_pointers;
}
