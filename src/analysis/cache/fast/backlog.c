#include "analysis/cache/fast/backlog.h"

#include "base/workers.h"

/* Enough that a thread wakes seldom, and that a hierarchy's tables pay for their place in the host's caches.
 */
enum { TASK_MISSES = 32 * MISS_QUEUE_CAPACITY };

enum task_state { TASK_DONE, TASK_WAITING, TASK_RUNNING };

struct backlog {
    struct miss_queue *queue;
    struct hierarchy *hierarchy;
    GThreadPool *workers;
    struct queued_miss *gathered;
    size_t gathered_count;
    const struct core *task_core; /* NULL if there is no task. */

    GMutex lock; /* For `state`. */
    GCond is_done;
    enum task_state state;

    /* The task. It works on copies of what the owner changes meanwhile. */
    struct queued_miss *misses;
    size_t count;
    struct lower_state lower;
    struct hierarchy copy;
};

static void try_task(void *data, G_GNUC_UNUSED void *context)
{
    struct backlog *backlog = data;
    g_mutex_lock(&backlog->lock);
    if (backlog->state == TASK_WAITING) {
        backlog->state = TASK_RUNNING;
        g_mutex_unlock(&backlog->lock);
        misses_play(backlog->misses, backlog->count, &backlog->lower, &backlog->copy);
        g_mutex_lock(&backlog->lock);
        backlog->state = TASK_DONE;
        g_cond_signal(&backlog->is_done);
    }
    g_mutex_unlock(&backlog->lock);
}

GThreadPool *backlog_workers_new(unsigned count)
{
    return workers_new(try_task, NULL, count);
}

struct backlog *backlog_new(struct miss_queue *queue, struct hierarchy *hierarchy, GThreadPool *workers)
{
    struct backlog *backlog = g_new(struct backlog, 1);
    struct queued_miss *gathered = g_new(struct queued_miss, TASK_MISSES);
    struct queued_miss *misses = g_new(struct queued_miss, TASK_MISSES);
    *backlog = (struct backlog){queue, hierarchy, workers, gathered, .misses = misses};
    g_mutex_init(&backlog->lock);
    g_cond_init(&backlog->is_done);
    return backlog;
}

void backlog_free(struct backlog *backlog)
{
    if (!backlog)
        return;
    g_mutex_clear(&backlog->lock);
    g_cond_clear(&backlog->is_done);
    g_free(backlog->gathered);
    g_free(backlog->misses);
    g_free(backlog);
}

static void add_traffic(struct cache_totals *sum, const struct cache_totals *part)
{
    sum->memory_reads += part->memory_reads;
    sum->memory_writes += part->memory_writes;
}

void backlog_wait(struct backlog *backlog)
{
    if (!backlog->task_core)
        return;
    try_task(backlog, NULL);
    g_mutex_lock(&backlog->lock);
    while (backlog->state != TASK_DONE)
        g_cond_wait(&backlog->is_done, &backlog->lock);
    g_mutex_unlock(&backlog->lock);
    backlog->task_core = NULL;
    backlog->queue->state = backlog->lower;
    backlog->hierarchy->clock = MAX(backlog->hierarchy->clock, backlog->copy.clock);
    add_traffic(&backlog->hierarchy->totals, &backlog->copy.totals);
}

static void start_task(struct backlog *backlog)
{
    struct queued_miss *spare = backlog->misses;
    backlog->misses = backlog->gathered;
    backlog->count = backlog->gathered_count;
    backlog->gathered = spare;
    backlog->gathered_count = 0;
    backlog->lower = backlog->queue->state;
    backlog->copy = *backlog->hierarchy;
    backlog->copy.totals = (struct cache_totals){0};
    backlog->task_core = backlog->hierarchy->core;
    g_mutex_lock(&backlog->lock);
    backlog->state = TASK_WAITING;
    g_mutex_unlock(&backlog->lock);
    g_thread_pool_push(backlog->workers, backlog, NULL);
}

static void gather(struct backlog *backlog)
{
    struct miss_queue *queue = backlog->queue;
    memcpy(backlog->gathered + backlog->gathered_count, queue->misses, queue->count * sizeof *queue->misses);
    backlog->gathered_count += queue->count;
    queue->count = 0;
}

void backlog_take(struct backlog *backlog)
{
    gather(backlog);
    if (backlog->gathered_count + MISS_QUEUE_CAPACITY > TASK_MISSES) {
        backlog_wait(backlog);
        start_task(backlog);
    }
}

void backlog_leave_core(struct backlog *backlog)
{
    if (backlog->gathered_count < MISS_QUEUE_CAPACITY) { /* Not worth waking a thread for. */
        miss_queue_drain(backlog->queue, backlog->hierarchy);
        return;
    }
    gather(backlog);
    backlog_wait(backlog);
    start_task(backlog);
}

void backlog_wait_for_other_cores(struct backlog *backlog)
{
    if (backlog->task_core != backlog->hierarchy->core)
        backlog_wait(backlog);
}

void backlog_finish(struct backlog *backlog)
{
    backlog_wait(backlog);
    misses_play(backlog->gathered, backlog->gathered_count, &backlog->queue->state, backlog->hierarchy);
    backlog->gathered_count = 0;
}
