/* thin_moves.h: for a reader that looks at stacks only at events, drops the moves that leave no mark on them.
 * That is nearly all, and it is done on the cores that decode ahead. */
#ifndef FURROW_SCAN_CHUNKS_THIN_MOVES_H
#define FURROW_SCAN_CHUNKS_THIN_MOVES_H

#include "trace/replay/fast_forward.h"

/* Works in place on the moves after the `kept` that it has left before, and returns the new count. At every
 * move that is no call, return or jump, the stack and the latest return are then as they would have been. */
size_t thin_moves(struct move *moves, size_t kept, size_t count);

#endif
