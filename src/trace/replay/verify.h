/* verify.h: checks every byte of a trace, and decodes all of it. */
#ifndef FURROW_TRACE_REPLAY_VERIFY_H
#define FURROW_TRACE_REPLAY_VERIFY_H

#include "trace/read/trace.h"

struct verification {
    bool complete; /* A recording that stopped early, with whole frames, is incomplete but has no problem. */
    GPtrArray *problems;        /* Of strings, one line each. Empty if the trace is sound. */
    struct counts counts;       /* Of the chunks that decoded. */
    uint64_t chunks;            /* How many did. */
    uint64_t checked_addresses; /* Derived addresses that were held against the processor's (OP_CHECK). */
    uint64_t wrong_addresses;   /* Those that differed. Each chunk's first is among the problems. */
};

/* Works on `worker_count` threads, or with 0 on every core. The problems include the trace's list of damage.
 * The caller clears the result. */
void trace_verify(struct trace *trace, unsigned worker_count, struct verification *result);
void verification_clear(struct verification *result);

#endif
