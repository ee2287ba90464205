/* plain_rows.h: a chunk's rows from the player, one operation at a time, to hold the fast readers against. */
#ifndef FURROW_TESTS_PLAIN_ROWS_H
#define FURROW_TESTS_PLAIN_ROWS_H

#include "scan/rows/row.h"
#include "trace/replay/player.h"

struct plain_rows {
    struct player player;
    unsigned next_instruction;
    struct expansion expansion;
    struct row row; /* It has no time and no window. */
};

/* The decoder has loaded a chunk with its accesses. */
void plain_rows_start(struct plain_rows *rows, const struct decoder *decoder);
/* NULL follows the last. At a fetch, the player's registers are as they were before the instruction. */
const struct row *plain_rows_next(struct plain_rows *rows);

#endif
