/* rows.c: takes a scan's batches apart into rows. */
#include "scan/rows/rows.h"

#include "select/selection_private.h"

struct rows {
    struct scan *scan;
    const struct batch *batch; /* Or NULL. */
    size_t next_access, end_access;
    uint64_t next_fetch, end_fetch;
    const struct run *run;
    uint64_t run_instr; /* Of its first instruction. */
    bool is_placed;     /* The row has the time and the code of its `instr`. */
    struct row row;
};

void rows_free(struct rows *rows)
{
    if (rows)
        scan_free(rows->scan);
    g_free(rows);
}

struct scan_request rows_request(const struct selection *selection, enum scan_order order)
{
    return (struct scan_request){.flow = true,
                                 .accesses = selection_kinds(selection) & ~KIND_BIT(ACCESS_FETCH),
                                 .kernel_writes = true,
                                 .order = order,
                                 .only_in_function = true};
}

void selection_start(struct selection *selection, bool events)
{
    rows_free(selection->rows);
    struct scan_request request =
        rows_request(selection, selection->narrowing.any_order ? SCAN_TIME_ORDER : SCAN_EXACT_TIME_ORDER);
    request.events = events && selection->keeps_events;
    selection->rows = g_new0(struct rows, 1);
    selection->rows->scan = scan_new(selection, request);
}

static void place_row(struct rows *rows, uint64_t instr)
{
    struct row *row = &rows->row;
    for (; instr - rows->run_instr >= rows->run->count; rows->run++)
        rows->run_instr += rows->run->count;
    unsigned index = rows->run->first + (unsigned)(instr - rows->run_instr);
    row->instr = instr;
    row->time_ns = scan_time_ns(rows->scan, instr);
    row->block = rows->run->block;
    row->instruction = &row->block->instructions[index];
    row->pc = instruction_pc(row->block, index);
    rows->is_placed = true;
}

static bool is_at(const struct rows *rows, uint64_t instr)
{
    return rows->is_placed && rows->row.instr == instr;
}

/* False when the batch has no more. */
static bool make_row(struct rows *rows)
{
    const struct batch *batch = rows->batch;
    struct row *row = &rows->row;
    size_t i = rows->next_access;
    while (batch->accesses.kept && i < rows->end_access && !batch->accesses.kept[i])
        i++;
    rows->next_access = i;
    if (i < rows->end_access && batch->accesses.instr[i] < rows->next_fetch) {
        if (!is_at(rows, batch->accesses.instr[i]))
            place_row(rows, batch->accesses.instr[i]);
        row->kind = batch->accesses.kind[i];
        row->address = batch->accesses.address[i];
        row->size = batch->accesses.size[i];
        rows->next_access++;
        return true;
    }
    if (rows->next_fetch < rows->end_fetch) {
        place_row(rows, rows->next_fetch++);
        row->kind = ACCESS_FETCH;
        row->address = row->pc;
        row->size = row->instruction->length;
        return true;
    }
    /* The next batch may have more accesses of the last instruction. */
    if (batch->instruction_count && !is_at(rows, rows->end_fetch - 1))
        place_row(rows, rows->end_fetch - 1);
    return false;
}

/* Returns true if the batch is one row, which is then complete. */
static bool begin_batch(struct rows *rows, const struct batch *batch)
{
    struct row *row = &rows->row;
    row->thread = batch->thread;
    row->window = batch->window;
    row->warmup = batch->warmup;
    row->event = NULL;
    row->kernel_call = NULL;
    if (batch->type == BATCH_INSTRUCTIONS) {
        rows->batch = batch;
        rows->next_access = 0;
        rows->end_access = batch->accesses.count;
        rows->end_fetch = batch->instr + batch->instruction_count;
        rows->next_fetch = batch->flow.kept ? batch->instr : rows->end_fetch;
        rows->run = batch->flow.runs;
        rows->run_instr = batch->instr;
        rows->is_placed &= !batch->instruction_count;
        return false;
    }
    row->time_ns = batch->time_ns;
    if (batch->type == BATCH_EVENT) {
        row->event = batch->event;
        row->instr = batch->instr;
        return batch->in_function;
    }
    const struct kernel_write *write = &batch->kernel_write;
    row->kernel_call = write->call;
    row->instr = write->instr;
    row->kind = ACCESS_KERNEL;
    row->address = write->address;
    row->size = write->size;
    row->pc = write->pc;
    return true;
}

static bool fetches_within(const struct batch *batch, uint64_t low, uint64_t span)
{
    for (const struct run *run = batch->flow.runs; run < batch->flow.runs + batch->flow.run_count; run++) {
        bool is_near = run->block->pc - (low - INT32_MAX - 1) <= span + UINT32_MAX || span > INT64_MAX;
        for (unsigned i = run->first; is_near && i < run->first + run->count; i++) {
            if (instruction_pc(run->block, i) - low <= span)
                return true;
        }
    }
    return false;
}

/* Leaves out the rows that a part's addresses rule out, as far as that is quick. */
static void narrow_batch(struct rows *rows, struct bounds addresses)
{
    const struct batch *batch = rows->batch;
    uint64_t low = (uint64_t)addresses.low, span = (uint64_t)addresses.high - low;
    if (rows->next_fetch < rows->end_fetch && !fetches_within(batch, low, span))
        rows->next_fetch = rows->end_fetch;
    while (rows->end_access > 0 && batch->accesses.address[rows->end_access - 1] - low > span)
        rows->end_access--;
    while (rows->next_access < rows->end_access && batch->accesses.address[rows->next_access] - low > span)
        rows->next_access++;
}

const struct row *selection_next(struct selection *selection)
{
    struct rows *rows = selection->rows;
    while (!rows->batch || !make_row(rows)) {
        rows->batch = NULL;
        const struct batch *batch = scan_next(rows->scan);
        if (!batch)
            return NULL;
        if (begin_batch(rows, batch))
            break;
        if (selection->whole && rows->batch)
            narrow_batch(rows, selection->narrowing.address);
    }
    return &rows->row;
}

const struct object *selection_watched_object(struct selection *selection, const struct row *row)
{
    if (!selection->watches)
        return NULL;
    struct objects *objects = scan_objects(selection->rows->scan);
    uint32_t unwatched = 0; /* Bytes, from the row's start. */
    for (uint32_t most = row->size - 1, size = 1; unwatched < most; size = most - (most - unwatched) / 2) {
        bool is_watched = true;
        objects_keep_watched(objects, row->thread, &row->address, &size, 1, &is_watched);
        most = is_watched ? size - 1 : most;
        unwatched = is_watched ? unwatched : size;
    }
    return objects_find(objects, row->thread, row->address + unwatched);
}
