/* rows.c: takes a scan's pieces apart into rows. */
#include "select/selection_private.h"

struct rows {
    struct scan *scan;
    const struct piece *piece; /* Or NULL. */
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

void selection_start(struct selection *selection, bool events)
{
    rows_free(selection->rows);
    unsigned wants = SCAN_FLOW | SCAN_ALL_KEPT_ONLY | SCAN_KERNEL_WRITES;
    wants |= selection->narrowing.any_order ? SCAN_IN_TIME_ORDER : SCAN_STRICTLY_BY_TIME;
    wants |= selection->kinds & ~KIND_BIT(ACCESS_FETCH) ? SCAN_ACCESSES : 0;
    wants |= events && selection->keeps_events ? SCAN_EVENTS : 0;
    selection->rows = g_new0(struct rows, 1);
    selection->rows->scan = scan_new(selection, wants);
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

/* False when the piece has no more. */
static bool make_row(struct rows *rows)
{
    const struct piece *piece = rows->piece;
    struct row *row = &rows->row;
    size_t i = rows->next_access;
    while (piece->kept && i < rows->end_access && !piece->kept[i])
        i++;
    rows->next_access = i;
    if (i < rows->end_access && piece->access_instr[i] < rows->next_fetch) {
        if (!is_at(rows, piece->access_instr[i]))
            place_row(rows, piece->access_instr[i]);
        row->kind = piece->kind[i];
        row->address = piece->address[i];
        row->size = piece->size[i];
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
    /* The next piece may have more accesses of the last instruction. */
    if (piece->instruction_count && !is_at(rows, rows->end_fetch - 1))
        place_row(rows, rows->end_fetch - 1);
    return false;
}

static void begin_piece(struct rows *rows, const struct piece *piece)
{
    struct row *row = &rows->row;
    row->thread = piece->thread;
    row->window = piece->window;
    row->warmup = piece->warmup;
    row->event = piece->event;
    rows->piece = piece->event ? NULL : piece;
    rows->next_access = 0;
    rows->end_access = piece->access_count;
    rows->end_fetch = piece->instr + piece->instruction_count;
    rows->next_fetch = piece->fetch_kept ? piece->instr : rows->end_fetch;
    rows->run = piece->runs;
    rows->run_instr = piece->instr;
    rows->is_placed &= !piece->instruction_count;
    if (piece->event) {
        row->instr = piece->instr;
        row->time_ns = piece->time_ns;
    }
    row->kernel_call = piece->kernel_call;
    if (piece->kernel_call) {
        row->instr = piece->access_instr[0];
        row->time_ns = piece->time_ns;
        row->pc = piece->pc[0];
        rows->is_placed = true;
    }
}

static bool fetches_within(const struct piece *piece, uint64_t low, uint64_t span)
{
    for (const struct run *run = piece->runs; run < piece->runs + piece->run_count; run++) {
        bool is_near = run->block->pc - (low - INT32_MAX - 1) <= span + UINT32_MAX || span > INT64_MAX;
        for (unsigned i = run->first; is_near && i < run->first + run->count; i++) {
            if (instruction_pc(run->block, i) - low <= span)
                return true;
        }
    }
    return false;
}

/* Leaves out the rows that a part's addresses rule out, as far as that is quick. */
static void narrow_piece(struct rows *rows, struct bounds addresses)
{
    const struct piece *piece = rows->piece;
    uint64_t low = (uint64_t)addresses.low, span = (uint64_t)addresses.high - low;
    if (rows->next_fetch < rows->end_fetch && !fetches_within(piece, low, span))
        rows->next_fetch = rows->end_fetch;
    while (rows->end_access > 0 && piece->address[rows->end_access - 1] - low > span)
        rows->end_access--;
    while (rows->next_access < rows->end_access && piece->address[rows->next_access] - low > span)
        rows->next_access++;
}

const struct row *selection_next(struct selection *selection)
{
    struct rows *rows = selection->rows;
    while (!rows->piece || !make_row(rows)) {
        rows->piece = NULL;
        const struct piece *piece = scan_next(rows->scan);
        if (!piece)
            return NULL;
        begin_piece(rows, piece);
        if (selection->whole && rows->piece)
            narrow_piece(rows, selection->narrowing.address);
        if (piece->event && piece->in_function)
            break;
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
