/* merge.c: a heap of row readers. A thread gets its reader only when the merge reaches its first chunk's
 * time, and loses it after its last row. */
#include "trace/rows.h"

struct source {
    uint64_t time_ns; /* Of `row`; before there is a reader, of the first chunk. */
    uint32_t thread;
    struct row_reader *reader;
    const struct row *row;
};

struct row_merge {
    struct trace *trace;
    struct row_range range;
    struct source *waiting; /* The latest first. */
    struct source *heap;
    size_t waiting_count, heap_count;
    bool top_was_returned;
};

static bool precedes(const struct source *a, const struct source *b)
{
    return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->thread < b->thread;
}

static int compare_latest_first(const void *a, const void *b)
{
    return precedes(a, b) - precedes(b, a);
}

struct row_merge *row_merge_new(struct trace *trace, const uint32_t *threads, size_t thread_count,
                                const struct row_range *range)
{
    struct row_merge *merge = g_new0(struct row_merge, 1);
    merge->trace = trace;
    merge->range = *range;
    merge->waiting = g_new(struct source, thread_count + 1);
    merge->heap = g_new(struct source, thread_count + 1);
    for (size_t i = 0; i < thread_count; i++) {
        const struct chunk *first = row_range_first_chunk(trace, threads[i], range);
        if (first)
            merge->waiting[merge->waiting_count++] =
                (struct source){.time_ns = first->start_ns, .thread = threads[i]};
    }
    qsort(merge->waiting, merge->waiting_count, sizeof *merge->waiting, compare_latest_first);
    return merge;
}

void row_merge_free(struct row_merge *merge)
{
    if (!merge)
        return;
    for (size_t i = 0; i < merge->heap_count; i++)
        row_reader_free(merge->heap[i].reader);
    g_free(merge->waiting);
    g_free(merge->heap);
    g_free(merge);
}

/* False, with the reader freed, after its last row. */
static bool advance(struct source *source)
{
    source->row = row_reader_next(source->reader);
    if (!source->row) {
        row_reader_free(source->reader);
        return false;
    }
    source->time_ns = source->row->time_ns;
    return true;
}

static void advance_top(struct row_merge *merge)
{
    struct source *heap = merge->heap, moved = heap[0];
    if (!advance(&moved))
        moved = heap[--merge->heap_count];
    size_t place = 0;
    for (size_t child = 1; child < merge->heap_count; place = child, child = 2 * place + 1) {
        child += child + 1 < merge->heap_count && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &moved))
            break;
        heap[place] = heap[child];
    }
    heap[place] = moved;
}

static void admit(struct row_merge *merge, struct source source)
{
    source.reader = row_reader_new(merge->trace, source.thread, &merge->range);
    if (!advance(&source))
        return;
    size_t place = merge->heap_count++;
    for (; place > 0 && precedes(&source, &merge->heap[(place - 1) / 2]); place = (place - 1) / 2)
        merge->heap[place] = merge->heap[(place - 1) / 2];
    merge->heap[place] = source;
}

const struct row *row_merge_next(struct row_merge *merge)
{
    if (merge->top_was_returned)
        advance_top(merge);
    while (merge->waiting_count &&
           (merge->heap_count == 0 || precedes(&merge->waiting[merge->waiting_count - 1], &merge->heap[0])))
        admit(merge, merge->waiting[--merge->waiting_count]);
    merge->top_was_returned = merge->heap_count > 0;
    return merge->heap_count ? merge->heap[0].row : NULL;
}
