/* workers.h: a pool of threads that is sure to do the work that is pushed to it. */
#ifndef FURROW_BASE_WORKERS_H
#define FURROW_BASE_WORKERS_H

#include <glib.h>

/* It has as many of `count` threads as can be started. Having none is fatal, as running out of memory is. */
static inline GThreadPool *workers_new(GFunc work, void *context, unsigned count)
{
    g_autoptr(GError) error = NULL;
    GThreadPool *pool = g_thread_pool_new(work, context, 1, TRUE, &error);
    if (error)
        g_error("%s", error->message);
    g_thread_pool_set_max_threads(pool, (int)count, NULL);
    return pool;
}

#endif
