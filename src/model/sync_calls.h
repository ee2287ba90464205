/* sync_calls.h: the library calls that order threads. A full trace has EVENT_SYNC as each begins, and
 * EVENT_SYNC_RETURN after those that are awaited. Calls made from within others have events too, so C11's and
 * C++'s threads need no entries of their own.
 *
 * The numbers are part of the format: add new ones at the end. */
#ifndef FURROW_MODEL_SYNC_CALLS_H
#define FURROW_MODEL_SYNC_CALLS_H

#include <stdbool.h>
#include <stddef.h>

/* The first argument is the object, and a result of 0 is success, unless a comment says otherwise. Try and
 * timed forms share the number of the plain one. */
enum sync_call {
    SYNC_JOIN,
    SYNC_MUTEX_LOCK, /* Spin locks too. */
    SYNC_MUTEX_UNLOCK,
    SYNC_READ_LOCK,
    SYNC_WRITE_LOCK,
    SYNC_READ_WRITE_UNLOCK,
    SYNC_CONDITION_WAIT, /* Condition, mutex. */
    SYNC_CONDITION_SIGNAL,
    SYNC_BARRIER_INIT, /* Barrier, attributes, count. */
    SYNC_BARRIER_WAIT, /* A result of -1 is success too. */
    SYNC_SEMAPHORE_WAIT,
    SYNC_SEMAPHORE_POST,
    SYNC_ONCE,          /* Control word, routine. */
    SYNC_GUARD_ACQUIRE, /* Of a C++ static. It cannot fail. */
    SYNC_GUARD_RELEASE,
    SYNC_LOCK,          /* It cannot fail. SYNC_MUTEX_UNLOCK undoes it. */
    SYNC_OMP_TEST_LOCK, /* A result of 0 is failure. */
    SYNC_OMP_PARALLEL,  /* The region's function. */
    SYNC_OMP_TASK,      /* The task's function. */
    SYNC_OMP_TASK_LOOP, /* The same; it also waits for the tasks. */

    /* These have no arguments that matter. */
    SYNC_OMP_TASK_WAIT,
    SYNC_OMP_BARRIER,
    SYNC_OMP_CRITICAL_START,
    SYNC_OMP_CRITICAL_END,
    SYNC_OMP_ATOMIC_START,
    SYNC_OMP_ATOMIC_END,
    SYNC_OMP_ORDERED_START,
    SYNC_OMP_ORDERED_END,
    SYNC_OMP_COPY_START,
    SYNC_OMP_COPY_END,
    SYNC_CALLS,
};

struct sync_function {
    const char *name; /* Mangled. */
    enum sync_call call;
    bool awaited;
    bool always; /* Otherwise it has events only once the process has a second thread or shared memory. */
};

/* The first function of each call is the one to name it by. */
extern const struct sync_function sync_functions[];
extern const size_t sync_function_count;

#endif
