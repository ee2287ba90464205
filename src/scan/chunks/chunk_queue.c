/* chunk_queue.c: workers prepare the first few tasks of a queue. The reader does so too, rather than wait.
 * Only the reader changes the queue; it does so under the lock, and may look at it without. */
#include "scan/chunks/chunk_queue.h"

#include "trace/read/live.h"

enum {
    MAX_WORKERS = 4,
    MANY_LOADS = 8, /* With more in use, memory counts for more than speed. */
    SMALL_CHUNK =
        1 << 15, /* Instructions. Such a chunk may be held for long, and is not worth large buffers. */
};

struct task {
    GList link;
    const struct chunk *chunk;
    enum need need;
    struct load *load; /* Once somebody has begun. */
    bool is_done;
};

struct feed {
    struct selection *selection;
    const struct purpose *purpose;
    bool is_live;
    uint64_t settled_ns;

    GMutex lock;
    GCond has_work, has_result;
    GQueue tasks;
    GPtrArray *spare_loads;
    GArray *locks; /* By thread, of struct held_locks: as of its latest load. */
    unsigned loads_ahead, max_ahead, loads_in_use;
    bool is_closing;
    GPtrArray *workers;
};

static int compare_chunks(const struct chunk *a, const struct chunk *b)
{
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    return (a->thread > b->thread) - (a->thread < b->thread);
}

static int compare_tasks(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer unused)
{
    return compare_chunks(((const struct task *)a)->chunk, ((const struct task *)b)->chunk);
}

static GList *new_task(const struct chunk *chunk, enum need need)
{
    struct task *task = g_new(struct task, 1);
    *task = (struct task){.link.data = task, .chunk = chunk, .need = need};
    return &task->link;
}

static bool keeps_buffers(const struct feed *feed, const struct chunk *chunk)
{
    return chunk->counts.instructions >= SMALL_CHUNK && feed->loads_in_use <= MANY_LOADS;
}

/* This and the next two are called with the lock held. */
static struct held_locks *locks_of(struct feed *feed, uint32_t thread)
{
    if (thread >= feed->locks->len)
        g_array_set_size(feed->locks, thread + 1);
    return &g_array_index(feed->locks, struct held_locks, thread);
}

static void prepare(struct feed *feed, struct task *task)
{
    GPtrArray *spare = feed->spare_loads;
    bool trims = feed->loads_in_use > MANY_LOADS;
    struct load *load = spare->len && keeps_buffers(feed, task->chunk)
                            ? g_ptr_array_steal_index_fast(spare, spare->len - 1)
                            : g_new0(struct load, 1);
    load->chunk = task->chunk;
    load->need = task->need;
    load->locks = *locks_of(feed, task->chunk->thread);
    task->load = load;
    feed->loads_ahead++;
    g_mutex_unlock(&feed->lock);
    load_prepare(load, feed->selection, feed->purpose);
    if (trims)
        decoder_trim(load->decoder);
    g_mutex_lock(&feed->lock);
    task->is_done = true;
    g_cond_signal(&feed->has_result);
}

static bool prepare_any(struct feed *feed)
{
    for (GList *link = feed->tasks.head; link && feed->loads_ahead < feed->max_ahead; link = link->next) {
        struct task *task = link->data;
        if (!task->load) {
            prepare(feed, task);
            return true;
        }
    }
    return false;
}

static gpointer work(gpointer argument)
{
    struct feed *feed = argument;
    g_mutex_lock(&feed->lock);
    while (!feed->is_closing) {
        if (!prepare_any(feed))
            g_cond_wait(&feed->has_work, &feed->lock);
    }
    g_mutex_unlock(&feed->lock);
    return NULL;
}

struct feed *feed_new(struct selection *selection, const struct purpose *purpose)
{
    struct feed *feed = g_new0(struct feed, 1);
    feed->selection = selection;
    feed->purpose = purpose;
    feed->is_live = trace_is_live(selection->trace);
    feed->settled_ns = feed->is_live ? 0 : UINT64_MAX;
    g_mutex_init(&feed->lock);
    g_cond_init(&feed->has_work);
    g_cond_init(&feed->has_result);
    feed->spare_loads = g_ptr_array_new_with_free_func((GDestroyNotify)load_free);
    feed->locks = g_array_new(false, true, sizeof(struct held_locks));
    feed->workers = g_ptr_array_new();

    unsigned workers = MIN(g_get_num_processors() - 1, MAX_WORKERS);
    if (!feed->is_live) {
        const struct trace_info *info = trace_info(selection->trace);
        g_autofree uint8_t *needs = itinerary_of_file(selection, purpose);
        uint64_t instructions = 0;
        for (size_t i = 0; i < info->chunk_count; i++) {
            if (needs[i] != NEED_NOTHING) {
                g_queue_push_tail_link(&feed->tasks, new_task(&info->chunks[i], needs[i]));
                instructions += info->chunks[i].counts.instructions;
            }
        }
        g_queue_sort(&feed->tasks, compare_tasks, NULL);
        workers = feed->tasks.length > 1 && instructions >= SMALL_CHUNK ? workers : 0;
    }
    feed->max_ahead = workers + 2;
    for (GThread *worker; workers-- && (worker = g_thread_try_new("decode", work, feed, NULL));)
        g_ptr_array_add(feed->workers, worker);
    return feed;
}

void feed_free(struct feed *feed)
{
    g_mutex_lock(&feed->lock);
    feed->is_closing = true;
    g_cond_broadcast(&feed->has_work);
    g_mutex_unlock(&feed->lock);
    for (guint i = 0; i < feed->workers->len; i++)
        g_thread_join(feed->workers->pdata[i]);
    for (GList *link; (link = g_queue_pop_head_link(&feed->tasks));) {
        struct task *task = link->data;
        if (task->load)
            load_free(task->load);
        if (feed->is_live)
            trace_release(feed->selection->trace, task->chunk);
        g_free(task);
    }
    g_ptr_array_unref(feed->workers);
    g_ptr_array_unref(feed->spare_loads);
    g_array_unref(feed->locks);
    g_cond_clear(&feed->has_work);
    g_cond_clear(&feed->has_result);
    g_mutex_clear(&feed->lock);
    g_free(feed);
}

const struct chunk *feed_peek(const struct feed *feed)
{
    return feed->tasks.head ? ((const struct task *)feed->tasks.head->data)->chunk : NULL;
}

struct load *feed_take(struct feed *feed)
{
    g_autofree struct task *task = feed->tasks.head->data;
    g_mutex_lock(&feed->lock);
    if (!task->load)
        prepare(feed, task);
    while (!task->is_done) {
        if (!prepare_any(feed))
            g_cond_wait(&feed->has_result, &feed->lock);
    }
    g_queue_pop_head_link(&feed->tasks);
    feed->loads_ahead--;
    feed->loads_in_use++;
    g_cond_signal(&feed->has_work);
    g_mutex_unlock(&feed->lock);
    return task->load;
}

void feed_give_back(struct feed *feed, struct load *load)
{
    const struct chunk *chunk = load->chunk;
    g_mutex_lock(&feed->lock);
    feed->loads_in_use--;
    *locks_of(feed, chunk->thread) = load->locks;
    if (keeps_buffers(feed, chunk) && feed->spare_loads->len < feed->max_ahead)
        g_ptr_array_add(feed->spare_loads, g_steal_pointer(&load));
    g_mutex_unlock(&feed->lock);
    if (load)
        load_free(load);
    if (feed->is_live)
        trace_release(feed->selection->trace, chunk);
}

uint64_t feed_settled_ns(const struct feed *feed)
{
    return feed->settled_ns;
}

void feed_wait(struct feed *feed)
{
    const struct chunk *chunk = NULL;
    bool goes_on = trace_advance(feed->selection->trace, &chunk);
    feed->settled_ns = goes_on ? MIN(trace_settled_ns(feed->selection->trace), UINT64_MAX - 1) : UINT64_MAX;
    if (!goes_on || !chunk)
        return;
    GList *before = feed->tasks.tail;
    for (; before; before = before->prev) {
        const struct chunk *queued = ((const struct task *)before->data)->chunk;
        if (queued->thread == chunk->thread || compare_chunks(queued, chunk) < 0)
            break;
    }
    GList *link = new_task(chunk, itinerary_of_live_chunk(feed->selection, feed->purpose, chunk));
    g_mutex_lock(&feed->lock);
    g_queue_insert_after_link(&feed->tasks, before, link);
    g_cond_signal(&feed->has_work);
    g_mutex_unlock(&feed->lock);
}

void feed_look_ahead(struct feed *feed)
{
    while (feed->is_live && feed->tasks.length < feed->max_ahead && trace_has_news(feed->selection->trace))
        feed_wait(feed);
}
