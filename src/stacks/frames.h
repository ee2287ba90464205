/* frames.h: call stacks. Equal stacks are one pointer, which is valid until the scan that made it is freed.
 * After a million of them, repeats of a recursion may be left out: see frame_table.h.
 */
#ifndef FURROW_STACKS_FRAMES_H
#define FURROW_STACKS_FRAMES_H

#include "model/block.h"

/* A call that has not returned. NULL is the empty stack. */
struct call_frame {
    const struct call_frame *caller;
    /* Of the call instruction's last byte, so that it lies in the calling function and on the calling line.
     * Below a signal handler, of the interrupted instruction. */
    struct code_address call;
    /* Only on an allocation's stack: where an indirect call led. Otherwise, or if that was not recorded, the
     * address is 0. */
    struct code_address callee;
    uint32_t id; /* Dense, from 1. */
    uint32_t depth;
};

#endif
