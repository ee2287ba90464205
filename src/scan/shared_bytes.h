/* shared_bytes.h: the bytes that two or more threads touch, one of them writing, within one lifetime of that
 * memory. A lifetime ends where the memory is allocated or released, or becomes a new thread's stack.
 *
 * A first pass finds them. The scan that follows must pass on every event of the address spaces that it asks
 * about, because both count lifetimes by those. */
#ifndef FURROW_SCAN_SHARED_BYTES_H
#define FURROW_SCAN_SHARED_BYTES_H

#include "scan/scan.h"

struct shared_bytes;

/* Reads all of the selection's processes, whatever else it selects. */
struct shared_bytes *shared_bytes_find(struct selection *selection);
void shared_bytes_free(struct shared_bytes *shared); /* Accepts NULL. */

void shared_bytes_rewind(struct shared_bytes *shared);
void shared_bytes_pass_event(struct shared_bytes *shared, const struct batch *batch);
/* Clears kept[i] unless access i, which is the batch's, touches a shared byte. */
void shared_bytes_keep(struct shared_bytes *shared, const struct batch *batch,
                       const struct access_columns *accesses, bool *kept);

#endif
