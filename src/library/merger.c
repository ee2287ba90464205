/* merger.c: threads that ran at once alternate every few instructions, which is too often for a scan to take
 * turns quickly. So the scan yields whole pieces in the order of their starts, and their rows are sorted
 * here. A row is settled, and can be given out, once a piece has started at or after it. */
#include "library/merger.h"

#include "symbols/radix_sort.h"

enum { ROUND_ROWS = 8192 };

struct entry {
    uint64_t key; /* The time from the stage's earliest, and below that the thread. */
    size_t row;
};

struct stage {
    struct furrow_columns columns;
    uint32_t *thread;
    size_t count, capacity;
};

struct merger {
    struct batcher *batcher;
    bool has_one_thread;
    unsigned thread_bits;

    struct stage stage, spare;
    GArray *order; /* Of struct entry: the stage's rows. Not filled in if they are in order. */
    bool is_in_order;
    size_t next, settled; /* Places in that order. */
};

struct merger *merger_new(struct selection *selection, uint64_t from)
{
    size_t count = 0;
    const uint32_t *threads = selection_threads(selection, &count);
    struct merger *merger = g_new0(struct merger, 1);
    merger->has_one_thread = count <= 1;
    merger->thread_bits = count ? g_bit_storage(threads[count - 1]) : 0;
    merger->batcher = batcher_new(selection, merger->has_one_thread ? 0 : SCAN_WHOLE_PIECES, from);
    merger->order = g_array_new(false, false, sizeof(struct entry));
    return merger;
}

static void stage_resize(struct stage *stage, size_t capacity)
{
#define RESIZE(type, name) stage->columns.name = g_renew(type, stage->columns.name, capacity);
    EACH_COLUMN(RESIZE)
    stage->thread = g_renew(uint32_t, stage->thread, capacity);
    stage->capacity = capacity;
}

void merger_free(struct merger *merger)
{
    if (!merger)
        return;
    batcher_free(merger->batcher);
    stage_resize(&merger->stage, 0);
    stage_resize(&merger->spare, 0);
    g_array_unref(merger->order);
    g_free(merger);
}

/* Copies `count` values from the next place in the order on. It is inline so that `bytes` is a constant. */
static inline void gather(const struct merger *merger, char *restrict to, size_t at, const char *from,
                          size_t bytes, size_t count)
{
    if (!to || !count)
        return;
    if (merger->is_in_order) {
        memcpy(to + at * bytes, from + merger->next * bytes, count * bytes);
        return;
    }
    const struct entry *order = &g_array_index(merger->order, struct entry, merger->next);
    for (size_t i = 0; i < count; i++)
        memcpy(to + (at + i) * bytes, from + order[i].row * bytes, bytes);
}

static void copy_rows(const struct merger *merger, const struct furrow_columns *columns, size_t at,
                      size_t count)
{
#define GATHER(type, name)                                                                                   \
    gather(merger, (char *)columns->name, at, (const char *)merger->stage.columns.name, sizeof(type), count);
    EACH_COLUMN(GATHER)
}

static void keep_unsettled(struct merger *merger)
{
    struct stage kept = merger->spare;
    kept.count = merger->stage.count - merger->next;
    if (kept.capacity < merger->stage.capacity)
        stage_resize(&kept, merger->stage.capacity);
    copy_rows(merger, &kept.columns, 0, kept.count);
    gather(merger, (char *)kept.thread, 0, (const char *)merger->stage.thread, sizeof *kept.thread,
           kept.count);
    merger->spare = merger->stage;
    merger->stage = kept;
    merger->next = 0;
}

static bool precedes(const struct stage *stage, size_t row, uint64_t time_ns, uint32_t thread)
{
    uint64_t own_ns = stage->columns.time_ns[row];
    return own_ns != time_ns ? own_ns < time_ns : stage->thread[row] <= thread;
}

static void stage_piece(struct merger *merger, size_t count)
{
    struct stage *stage = &merger->stage;
    size_t at = stage->count;
    if (at + count > stage->capacity)
        stage_resize(stage, 2 * (at + count));
    batcher_take(merger->batcher, &stage->columns, at, count);
    uint32_t thread = batcher_thread(merger->batcher), *threads = stage->thread + at;
    for (size_t i = 0; i < count; i++)
        threads[i] = thread;
    merger->is_in_order &= at == 0 || precedes(stage, at - 1, stage->columns.time_ns[at], thread);
    stage->count += count;
}

static void sort_stage(struct merger *merger)
{
    const struct stage *stage = &merger->stage;
    const uint64_t *time_ns = stage->columns.time_ns;
    size_t count = stage->count;
    uint64_t earliest_ns = UINT64_MAX;
    for (size_t row = 0; row < count; row++)
        earliest_ns = MIN(earliest_ns, time_ns[row]);
    struct entry *order = (struct entry *)g_array_set_size(merger->order, (guint)count)->data;
    for (size_t row = 0; row < count; row++)
        order[row] =
            (struct entry){(time_ns[row] - earliest_ns) << merger->thread_bits | stage->thread[row], row};
    radix_sort(order, count, sizeof *order);
}

/* Goes by the piece that is ready. */
static size_t count_settled(const struct merger *merger)
{
    uint64_t time_ns = batcher_start_ns(merger->batcher);
    uint32_t thread = batcher_thread(merger->batcher);
    size_t low = 0;
    for (size_t high = merger->stage.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        size_t row = merger->is_in_order ? middle : g_array_index(merger->order, struct entry, middle).row;
        if (precedes(&merger->stage, row, time_ns, thread))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* False at the end. A round adds at least as many rows as it keeps, so no row is sorted more than a few
 * times. */
static bool next_round(struct merger *merger)
{
    keep_unsettled(merger);
    merger->is_in_order = true;
    size_t enough = MAX(ROUND_ROWS, 2 * merger->stage.count), ready = 0;
    while ((ready = batcher_ready(merger->batcher)) && merger->stage.count < enough)
        stage_piece(merger, ready);
    if (!merger->is_in_order)
        sort_stage(merger);
    merger->settled = ready ? count_settled(merger) : merger->stage.count;
    return merger->stage.count > 0;
}

size_t merger_read(struct merger *merger, const struct furrow_columns *columns, size_t capacity)
{
    size_t at = 0;
    for (size_t count; at < capacity; at += count) {
        if (merger->has_one_thread) {
            size_t ready = batcher_ready(merger->batcher);
            if (!ready)
                break;
            count = MIN(ready, capacity - at);
            batcher_take(merger->batcher, columns, at, count);
        } else {
            if (merger->next == merger->settled && !next_round(merger))
                break;
            count = MIN(merger->settled - merger->next, capacity - at);
            copy_rows(merger, columns, at, count);
            merger->next += count;
        }
    }
    return at;
}
