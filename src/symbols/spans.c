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

static const void *find_before(GArray *items, size_t after, uint64_t address)
{
    while (after && span_at(items, after - 1)->end <= address)
        after = span_at(items, after - 1)->outer;
    return after ? span_at(items, after - 1) : NULL;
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
    return find_before(items, after, address);
}

const void *spans_find_next(GArray *items, const void *found, uint64_t address)
{
    return find_before(items, (size_t)((const char *)found - items->data) / g_array_get_element_size(items),
                       address);
}
