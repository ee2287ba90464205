#include "symbols/spans.h"

static struct span *span_at(GArray *items, size_t index)
{
    return (struct span *)(void *)(items->data + index * g_array_get_element_size(items));
}

static int compare_starts(const void *left, const void *right)
{
    const struct span *a = left;
    const struct span *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

void spans_sort(GArray *items)
{
    g_array_sort(items, compare_starts); /* It is stable. */
    for (uint32_t i = 0; i < items->len; i++) {
        struct span *span = span_at(items, i);
        span->outer = i;
        while (span->outer && span_at(items, span->outer - 1)->end <= span->end)
            span->outer = span_at(items, span->outer - 1)->outer;
    }
}

const void *spans_find(GArray *items, uint64_t address)
{
    size_t after = 0;
    for (size_t high = items->len; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (span_at(items, middle)->start <= address)
            after = middle + 1;
        else
            high = middle;
    }
    while (after && span_at(items, after - 1)->end <= address)
        after = span_at(items, after - 1)->outer;
    return after ? span_at(items, after - 1) : NULL;
}
