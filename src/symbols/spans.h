/* spans.h: finds the innermost of some address ranges, which may nest or overlap. The ranges are the items of
 * a GArray, each of which starts with a `struct span`. Thread safe once sorted. */
#ifndef FURROW_SYMBOLS_SPANS_H
#define FURROW_SYMBOLS_SPANS_H

#include <glib.h>
#include <stdint.h>

struct span {
    uint64_t start, end;
    uint32_t outer; /* The nearest earlier item that reaches further, counted from 1; 0 if there is none. */
};

/* Sorts by start, and fills in `outer`. Of items with one start, those added later count as inner. */
void spans_sort(GArray *items);
/* NULL if no item holds `address`. */
const void *spans_find(GArray *items, uint64_t address);
const void *spans_find_next(GArray *items, const void *found, uint64_t address); /* Going outward. */

#endif
