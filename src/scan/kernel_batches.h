/* kernel_batches.h: makes a piece for each range that the kernel wrote in a system call whose instruction was
 * in scope. It has one access, of ACCESS_KERNEL, that belongs to that instruction. */
#ifndef FURROW_SCAN_KERNEL_BATCHES_H
#define FURROW_SCAN_KERNEL_BATCHES_H

#include "scan/scan.h"

struct kernel_pieces;

struct kernel_pieces *kernel_pieces_new(void);
void kernel_pieces_free(struct kernel_pieces *pieces); /* Accepts NULL. */

/* Takes each piece of a scan, and the events that are out of scope too. */
void kernel_pieces_take(struct kernel_pieces *pieces, const struct piece *piece);
/* Turns the latest piece into the next that follows from it. False if there is none. */
bool kernel_pieces_next(struct kernel_pieces *pieces, struct piece *piece);
/* Whether any of those calls wrote behind pointers, which a trace of version 1 does not follow. */
bool kernel_pieces_met_pointers(const struct kernel_pieces *pieces);

#endif
