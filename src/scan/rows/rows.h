/* rows.h: what all readers of rows have in common, whether they take one row at a time or whole columns. */
#ifndef FURROW_SCAN_ROWS_ROWS_H
#define FURROW_SCAN_ROWS_ROWS_H

#include "scan/kernel_writes.h"

/* For all fetches and accesses that the selection keeps. */
struct scan_request rows_request(const struct selection *selection, enum scan_order order);

/* The fetches and accesses of a batch that is no event. */
struct batch_rows {
    struct control_flow flow;
    struct access_columns accesses;
};

static inline struct batch_rows batch_rows(const struct batch *batch)
{
    if (batch->type == BATCH_KERNEL_WRITE)
        return (struct batch_rows){.accesses = kernel_write_as_columns(&batch->kernel_write)};
    return (struct batch_rows){batch->flow, batch->accesses};
}

#endif
