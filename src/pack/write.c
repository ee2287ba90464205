/* write.c: workers take jobs in order, and whoever finishes the next one to be written writes it. */
#include "pack/pack_private.h"

struct crew {
    const struct pack_plan *plan;
    struct pack_tables *tables;
    enum compression compression;

    GMutex lock;
    guint next_job, next_written;
    GPtrArray **results; /* By job: its chunks, while they wait. */
    const char *problem;
};

static void write_finished(struct crew *crew)
{
    for (; crew->results[crew->next_written]; crew->next_written++) {
        g_autoptr(GPtrArray) chunks = crew->results[crew->next_written];
        const struct pack_job *job = &g_array_index(crew->plan->jobs, struct pack_job, crew->next_written);
        /* Without the gap, readers would join the two sides of it, and see steps that never happened. */
        bool is_damaged = !job->segments && job->chunk && chunks->len == 0;
        pack_tables_add_lost(crew->tables, job->thread,
                             job->lost_before + (is_damaged ? job->chunk->counts.instructions : 0));
        for (guint i = 0; i < chunks->len; i++)
            pack_tables_add_chunk(crew->tables, job->thread, chunks->pdata[i]);
    }
}

static void *work(void *context)
{
    struct crew *crew = context;
    struct chunk_cutter *cutter = chunk_cutter_new(crew->plan, crew->tables, crew->compression);
    g_mutex_lock(&crew->lock);
    while (crew->next_job < crew->plan->jobs->len && !crew->problem && !pack_tables_failed(crew->tables)) {
        guint number = crew->next_job++;
        g_mutex_unlock(&crew->lock);
        GPtrArray *chunks = g_ptr_array_new_with_free_func((GDestroyNotify)encoded_chunk_free);
        const char *problem =
            chunk_cutter_run(cutter, &g_array_index(crew->plan->jobs, struct pack_job, number), chunks);
        g_mutex_lock(&crew->lock);
        crew->problem = problem ? problem : crew->problem;
        crew->results[number] = chunks;
        write_finished(crew);
    }
    g_mutex_unlock(&crew->lock);
    chunk_cutter_free(cutter);
    return NULL;
}

struct pack_result pack_write(const struct pack_plan *plan, int fd, enum compression compression)
{
    g_autofree GPtrArray **results = g_new0(GPtrArray *, plan->jobs->len + 1);
    struct crew crew = {
        .plan = plan, .tables = pack_tables_new(plan, fd), .compression = compression, .results = results};
    g_mutex_init(&crew.lock);
    unsigned count = MIN(g_get_num_processors(), plan->jobs->len);
    g_autofree GThread **helpers = g_new0(GThread *, count + 1);
    for (unsigned i = 1; i < count; i++) /* If a thread cannot be had, the others do its share. */
        helpers[i] = g_thread_try_new("pack", work, &crew, NULL);
    work(&crew);
    for (unsigned i = 1; i < count; i++) {
        if (helpers[i])
            g_thread_join(helpers[i]);
    }
    g_mutex_clear(&crew.lock);
    struct pack_result result = {.problem = crew.problem};
    pack_tables_close(crew.tables, &result);
    return result;
}
