/* row_columns.c: whether the next row is a fetch cannot be predicted, so no loop here branches on it. Every
 * row is first written as the fetch of its instruction, and then the accesses are written over theirs. */
#include "library/row_columns.h"

#include "scan/rows/rows.h"

enum {
    MAX_INSTRUCTIONS = BATCH_MAX_RUNS * BLOCK_MAX_INSTRUCTIONS,
    MAX_ROWS = MAX_INSTRUCTIONS + ACCESS_BATCH_CAPACITY,
};

/* Only the start of each array is ever touched, unless blocks are very long. */
struct batcher {
    const struct trace_info *info;
    struct scan *scan;
    uint64_t from;

    struct batch_rows source;
    struct batch_constants constants;
    uint64_t first; /* The first instruction that its rows can be of. */
    size_t instructions, rows, accesses;
    size_t next_row, next_access;
    bool has_fetches, knows_code, knows_times;

    uint32_t owner[MAX_ROWS]; /* By row: its instruction, counted from `first`. */
    uint8_t is_fetch[MAX_ROWS];
    uint64_t pc[MAX_INSTRUCTIONS], time_ns[MAX_INSTRUCTIONS];
    uint8_t length[MAX_INSTRUCTIONS];
    /* For each access that is kept: where the batch has it, and its row. */
    uint32_t access_index[ACCESS_BATCH_CAPACITY], access_row[ACCESS_BATCH_CAPACITY];
};

struct batcher *batcher_new(struct selection *selection, enum scan_order order, uint64_t from)
{
    struct batcher *batcher = g_new(struct batcher, 1);
    memset(batcher, 0, offsetof(struct batcher, owner));
    batcher->info = trace_info(selection_trace(selection));
    batcher->scan = scan_new(selection, rows_request(selection, order));
    batcher->from = from;
    return batcher;
}

void batcher_free(struct batcher *batcher)
{
    if (batcher)
        scan_free(batcher->scan);
    g_free(batcher);
}

static size_t list_kept(const struct access_columns *accesses, uint32_t *restrict indexes)
{
    size_t count = 0, total = accesses->count;
    const bool *kept = accesses->kept;
    if (!kept) {
        for (uint32_t i = 0; i < total; i++)
            indexes[i] = i;
        return total;
    }
    for (uint32_t i = 0; i < total; i++) {
        indexes[count] = i;
        count += kept[i];
    }
    return count;
}

static void place_among_fetches(struct batcher *restrict batcher)
{
    const uint64_t *instr = batcher->source.accesses.instr;
    size_t rows = batcher->rows = batcher->instructions + batcher->accesses;
    memset(batcher->is_fetch, 1, rows);
    for (size_t i = 0; i < batcher->accesses; i++) {
        size_t row = instr[batcher->access_index[i]] - batcher->first + i + 1;
        batcher->access_row[i] = (uint32_t)row;
        batcher->is_fetch[row] = 0;
    }
    uint32_t owner = UINT32_MAX;
    for (size_t row = 0; row < rows; row++)
        batcher->owner[row] = owner += batcher->is_fetch[row];
}

static void place_alone(struct batcher *restrict batcher)
{
    const uint64_t *instr = batcher->source.accesses.instr;
    batcher->rows = batcher->accesses;
    for (size_t i = 0; i < batcher->accesses; i++) {
        batcher->access_row[i] = (uint32_t)i;
        batcher->owner[i] = (uint32_t)(instr[batcher->access_index[i]] - batcher->first);
    }
}

static void begin_batch(struct batcher *batcher, const struct batch *batch)
{
    batcher->source = batch_rows(batch);
    batcher->constants = (struct batch_constants){
        .pid = batcher->info->images[batch->image].start.pid,
        .tid = batcher->info->threads[batch->thread].start.tid,
        .thread = batch->thread,
        .image = batch->image,
        .window = batch->window,
        .warmup = batch->warmup,
    };
    /* A batch without instructions goes on with the accesses of the one before it. */
    batcher->first = batch->instr - !batch->instruction_count;
    batcher->instructions = MAX(batch->instruction_count, 1);
    batcher->has_fetches = batcher->source.flow.kept && batch->instruction_count;
    batcher->knows_code = batcher->knows_times = false;
    batcher->accesses = list_kept(&batcher->source.accesses, batcher->access_index);
    batcher->next_row = batcher->next_access = 0;
    if (batcher->has_fetches)
        place_among_fetches(batcher);
    else
        place_alone(batcher);
    while (batcher->next_row < batcher->rows &&
           batcher->first + batcher->owner[batcher->next_row] < batcher->from)
        batcher->next_row++;
    while (batcher->next_access < batcher->accesses &&
           batcher->access_row[batcher->next_access] < batcher->next_row)
        batcher->next_access++;
}

size_t batcher_ready(struct batcher *batcher)
{
    for (const struct batch *batch; batcher->next_row == batcher->rows && (batch = scan_next(batcher->scan));)
        begin_batch(batcher, batch);
    return batcher->rows - batcher->next_row;
}

const struct batch_constants *batcher_constants(const struct batcher *batcher)
{
    return &batcher->constants;
}

uint64_t batcher_start_ns(const struct batcher *batcher)
{
    return scan_time_ns(batcher->scan, batcher->first);
}

static void list_code(struct batcher *batcher)
{
    uint64_t *restrict pc = batcher->pc;
    uint8_t *restrict length = batcher->length;
    const struct run *end = batcher->source.flow.runs + batcher->source.flow.run_count;
    for (const struct run *run = batcher->source.flow.runs; run < end; run++) {
        const struct instruction *instruction = run->block->instructions + run->first;
        uint64_t block_pc = run->block->pc;
        for (unsigned left = run->count; left; left--, instruction++) {
            *pc++ = block_pc + (uint64_t)(int64_t)instruction->pc_offset;
            *length++ = instruction->length;
        }
    }
    batcher->knows_code = true;
}

/* Sets rows `at` up to `at + count` of a column, if it is wanted. `value` may depend on their number, i. */
#define FILL(name, value)                                                                                    \
    do {                                                                                                     \
        __typeof__(columns->name) restrict to = columns->name;                                               \
        for (size_t i = 0; to && i < count; i++)                                                             \
            to[at + i] = (value);                                                                            \
    } while (0)

void batch_constants_store(const struct batch_constants *constants, const struct furrow_columns *columns,
                           size_t at, size_t count)
{
    const struct batch_constants own = *constants;
#define FILL_CONSTANT(type, name) FILL(name, own.name);
    EACH_CONSTANT_COLUMN(FILL_CONSTANT)
}

static void store_moments(struct batcher *batcher, const struct furrow_columns *columns, size_t at,
                          size_t count)
{
    if (columns->time_ns && !batcher->knows_times) {
        scan_times_ns(batcher->scan, batcher->first, batcher->instructions, batcher->time_ns);
        batcher->knows_times = true;
    }
    const uint32_t *owner = batcher->owner + batcher->next_row;
    uint64_t first = batcher->first;
    FILL(instr, first + owner[i]);
    FILL(time_ns, batcher->time_ns[owner[i]]);
}

static void store_fetches(struct batcher *batcher, const struct furrow_columns *columns, size_t at,
                          size_t count)
{
    if ((columns->address || columns->size || columns->pc) && !batcher->knows_code)
        list_code(batcher);
    const uint32_t *owner = batcher->owner + batcher->next_row;
    FILL(kind, ACCESS_FETCH);
    FILL(address, batcher->pc[owner[i]]);
    FILL(size, batcher->length[owner[i]]);
    FILL(pc, batcher->pc[owner[i]]);
}

static void store_accesses(struct batcher *batcher, const struct furrow_columns *columns, size_t at,
                           size_t count)
{
    const struct access_columns accesses = batcher->source.accesses;
    const struct furrow_columns to = *columns;
    uint64_t *pc = batcher->has_fetches ? NULL : to.pc;
    size_t i = batcher->next_access, end = batcher->accesses, first_row = batcher->next_row;
    for (; i < end && batcher->access_row[i] - first_row < count; i++) {
        size_t place = at + batcher->access_row[i] - first_row, index = batcher->access_index[i];
        if (to.kind)
            to.kind[place] = accesses.kind[index];
        if (to.address)
            to.address[place] = accesses.address[index];
        if (to.size)
            to.size[place] = accesses.size[index];
        if (pc)
            pc[place] = accesses.pc[index];
    }
    batcher->next_access = i;
}

void batcher_take(struct batcher *batcher, const struct furrow_columns *columns, size_t at, size_t count)
{
    batch_constants_store(&batcher->constants, columns, at, count);
    store_moments(batcher, columns, at, count);
    if (batcher->has_fetches)
        store_fetches(batcher, columns, at, count);
    store_accesses(batcher, columns, at, count);
    batcher->next_row += count;
}
