/* batcher.c: whether the next row is a fetch cannot be predicted, so no loop here branches on it. Every row
 * is first written as the fetch of its instruction, and then the accesses are written over theirs. */
#include "library/batcher.h"

#include "scan/thread_cursor.h"

enum {
    MAX_INSTRUCTIONS = PIECE_MAX_RUNS * BLOCK_MAX_INSTRUCTIONS,
    MAX_ROWS = MAX_INSTRUCTIONS + ACCESS_BATCH_CAPACITY,
};

/* Only the start of each array is ever touched, unless blocks are very long. */
struct batcher {
    const struct trace_info *info;
    struct scan *scan;
    uint64_t from;

    const struct piece *piece;
    struct piece_constants constants;
    uint64_t first; /* The first instruction that its rows can be of. */
    size_t instructions, rows, accesses;
    size_t next_row, next_access;
    bool has_fetches, knows_code, knows_times;

    uint32_t owner[MAX_ROWS]; /* By row: its instruction, counted from `first`. */
    uint8_t is_fetch[MAX_ROWS];
    uint64_t pc[MAX_INSTRUCTIONS], time_ns[MAX_INSTRUCTIONS];
    uint8_t length[MAX_INSTRUCTIONS];
    /* For each access that is kept: where the piece has it, and its row. */
    uint32_t access_index[ACCESS_BATCH_CAPACITY], access_row[ACCESS_BATCH_CAPACITY];
};

struct batcher *batcher_new(struct selection *selection, unsigned wants, uint64_t from)
{
    wants |= SCAN_FLOW | SCAN_STRICTLY_BY_TIME | SCAN_ALL_KEPT_ONLY | SCAN_KERNEL_WRITES;
    wants |= selection_kinds(selection) & ~KIND_BIT(ACCESS_FETCH) ? SCAN_ACCESSES : 0;
    struct batcher *batcher = g_new(struct batcher, 1);
    memset(batcher, 0, offsetof(struct batcher, owner));
    batcher->info = trace_info(selection_trace(selection));
    batcher->scan = scan_new(selection, wants);
    batcher->from = from;
    return batcher;
}

void batcher_free(struct batcher *batcher)
{
    if (batcher)
        scan_free(batcher->scan);
    g_free(batcher);
}

static size_t list_kept(const struct piece *piece, uint32_t *restrict indexes)
{
    size_t count = 0, total = piece->access_count;
    const bool *kept = piece->kept;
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
    const uint64_t *instr = batcher->piece->access_instr;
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
    const uint64_t *instr = batcher->piece->access_instr;
    batcher->rows = batcher->accesses;
    for (size_t i = 0; i < batcher->accesses; i++) {
        batcher->access_row[i] = (uint32_t)i;
        batcher->owner[i] = (uint32_t)(instr[batcher->access_index[i]] - batcher->first);
    }
}

static void begin_piece(struct batcher *batcher, const struct piece *piece)
{
    batcher->piece = piece;
    batcher->constants = (struct piece_constants){
        .pid = batcher->info->images[piece->image].start.pid,
        .tid = batcher->info->threads[piece->thread].start.tid,
        .thread = piece->thread,
        .image = piece->image,
        .window = piece->window,
        .warmup = piece->warmup,
    };
    /* A piece without instructions goes on with the accesses of the one before it. */
    batcher->first = piece->instr - !piece->instruction_count;
    batcher->instructions = MAX(piece->instruction_count, 1);
    batcher->has_fetches = piece->fetch_kept && piece->instruction_count;
    batcher->knows_code = batcher->knows_times = false;
    batcher->accesses = list_kept(piece, batcher->access_index);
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
    for (const struct piece *piece; batcher->next_row == batcher->rows && (piece = scan_next(batcher->scan));)
        begin_piece(batcher, piece);
    return batcher->rows - batcher->next_row;
}

const struct piece_constants *batcher_constants(const struct batcher *batcher)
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
    const struct run *end = batcher->piece->runs + batcher->piece->run_count;
    for (const struct run *run = batcher->piece->runs; run < end; run++) {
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

void piece_constants_store(const struct piece_constants *constants, const struct furrow_columns *columns,
                           size_t at, size_t count)
{
    const struct piece_constants own = *constants;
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
    const struct piece piece = *batcher->piece;
    const struct furrow_columns to = *columns;
    uint64_t *pc = batcher->has_fetches ? NULL : to.pc;
    size_t i = batcher->next_access, end = batcher->accesses, first_row = batcher->next_row;
    for (; i < end && batcher->access_row[i] - first_row < count; i++) {
        size_t place = at + batcher->access_row[i] - first_row, index = batcher->access_index[i];
        if (to.kind)
            to.kind[place] = piece.kind[index];
        if (to.address)
            to.address[place] = piece.address[index];
        if (to.size)
            to.size[place] = piece.size[index];
        if (pc)
            pc[place] = piece.pc[index];
    }
    batcher->next_access = i;
}

void batcher_take(struct batcher *batcher, const struct furrow_columns *columns, size_t at, size_t count)
{
    piece_constants_store(&batcher->constants, columns, at, count);
    store_moments(batcher, columns, at, count);
    if (batcher->has_fetches)
        store_fetches(batcher, columns, at, count);
    store_accesses(batcher, columns, at, count);
    batcher->next_row += count;
}
