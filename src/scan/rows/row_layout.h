/* row_layout.h: the order of a batch's rows. Each instruction gives its fetch and then its accesses, as far
 * as the filters keep them. rows.h reads a layout a row at a time, and the library a column at a time.
 *
 *     row                  0      1     2      3      4      5
 *                          fetch  read  fetch  fetch  read   write
 *     instruction_of_row   0      0     1      2      2      2
 *     row_of_access               1                   4      5
 */
#ifndef FURROW_SCAN_ROWS_ROW_LAYOUT_H
#define FURROW_SCAN_ROWS_ROW_LAYOUT_H

#include "scan/scan.h"
#include "select/narrowing.h"

enum {
    LAYOUT_MAX_INSTRUCTIONS = BATCH_MAX_RUNS * BLOCK_MAX_INSTRUCTIONS,
    LAYOUT_MAX_ROWS = LAYOUT_MAX_INSTRUCTIONS + ACCESS_BATCH_CAPACITY,
};

/* It needs no initialisation. Only the start of each array is ever touched, unless blocks are very long. */
struct row_layout {
    struct control_flow flow;       /* The batch's. It is `kept` if there are fetch rows. */
    struct access_columns accesses; /* The batch's. A kernel write is one access. */
    /* The rows belong to these instructions. A batch that has none continues the instruction before it. */
    uint64_t first_instr;
    size_t instruction_count;

    size_t row_count, kept_count;
    uint32_t instruction_of_row[LAYOUT_MAX_ROWS]; /* Counted from `first_instr`. */
    uint8_t is_fetch[LAYOUT_MAX_ROWS];            /* By row, if there are fetch rows. */
    /* For each kept access: its index in `accesses`, and its row. */
    uint32_t index_of_access[ACCESS_BATCH_CAPACITY], row_of_access[ACCESS_BATCH_CAPACITY];
};

/* What a scan must yield for all rows of the selection but its events. */
struct scan_request row_layout_request(const struct selection *selection, enum scan_order order);

/* The batch is of instructions, or a kernel write. Rows outside `addresses` are left out where that is quick;
 * NULL keeps all. */
void row_layout_build(struct row_layout *layout, const struct batch *batch, const struct bounds *addresses);

#endif
