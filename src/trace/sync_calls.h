/* sync_calls.h: the library calls that order threads. A full trace has EVENT_SYNC as each begins, and
 * EVENT_SYNC_RETURN after those that are awaited. Calls made from within others have events too.
 *
 * The numbers are part of the format: add new ones at the end. */
#ifndef FURROW_TRACE_SYNC_CALLS_H
#define FURROW_TRACE_SYNC_CALLS_H

#include <stdbool.h>
#include <stddef.h>

enum sync_call {
    SYNC_JOIN,
    SYNC_MUTEX_LOCK,
    SYNC_MUTEX_UNLOCK,
};

struct sync_function {
    const char *name; /* Mangled. */
    enum sync_call call;
    bool awaited;
    bool always; /* Otherwise it has events only once the process has a second thread or shared memory. */
};

extern const struct sync_function sync_functions[];
extern const size_t sync_function_count;

#endif
