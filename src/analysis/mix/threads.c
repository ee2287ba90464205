#include "analysis/mix/threads.h"

enum { FEW_THREADS = 16 };

struct mix_thread {
    uint64_t next_instr;
    uint64_t weight; /* Of the instruction before `next_instr`. */
    bool is_predicting;
    void *states[PREDICTORS];
};

static struct mix_thread *thread_at(struct mix_threads *threads, uint32_t number)
{
    if (!threads->all) {
        threads->all = g_array_new(false, true, sizeof(struct mix_thread));
        threads->predicting = g_array_new(false, false, sizeof(uint32_t));
    }
    if (number >= threads->all->len)
        g_array_set_size(threads->all, number + 1);
    return &g_array_index(threads->all, struct mix_thread, number);
}

static void stop_predicting(struct mix_thread *thread)
{
    for (unsigned id = 0; id < PREDICTORS; id++)
        g_clear_pointer(&thread->states[id], g_free);
    thread->is_predicting = false;
}

static bool is_finished(const struct mix_threads *threads, const struct trace_thread *recorded,
                        uint64_t next_instr)
{
    const struct criteria *criteria = threads->criteria;
    return (recorded->ended && next_instr == recorded->counts.instructions) ||
           (criteria->count && next_instr - criteria->from == criteria->count);
}

/* A live trace may tell of a thread's end only after its last batch, so this comes now and then. */
static void drop_finished(struct mix_threads *threads)
{
    const struct trace_info *info = trace_info(threads->trace);
    for (guint i = threads->predicting->len; i-- > 0;) {
        uint32_t number = g_array_index(threads->predicting, uint32_t, i);
        struct mix_thread *thread = thread_at(threads, number);
        if (is_finished(threads, &info->threads[number], thread->next_instr)) {
            stop_predicting(thread);
            g_array_remove_index_fast(threads->predicting, i);
        }
    }
    threads->kept_count = threads->predicting->len;
}

static void start_predicting(struct mix_threads *threads, struct mix_thread *thread, uint32_t number)
{
    if (threads->predicting->len > 2 * threads->kept_count + FEW_THREADS)
        drop_finished(threads);
    for (unsigned id = 0; id < PREDICTORS; id++)
        thread->states[id] = threads->predictors >> id & 1 ? predictors[id]->new_state() : NULL;
    thread->is_predicting = true;
    g_array_append_val(threads->predicting, number);
}

void mix_threads_flush(struct mix_threads *threads)
{
    size_t count = threads->waiting_count, miss_count = 0;
    if (!count)
        return;
    threads->waiting_count = 0;
    void *const *states = thread_at(threads, threads->waiting_thread)->states;
    bool missed[PREDICTORS][BRANCHES_AT_ONCE] = {0};
    for (unsigned id = 0; id < PREDICTORS; id++) {
        if (states[id])
            predictors[id]->run(states[id], threads->waiting, count, missed[id]);
    }
    uint8_t by_any[BRANCHES_AT_ONCE] = {0};
    for (unsigned id = 0; id < PREDICTORS; id++) {
        for (size_t i = 0; i < BRANCHES_AT_ONCE; i++)
            by_any[i] |= ((const uint8_t *)missed[id])[i];
    }
    uint16_t misses[BRANCHES_AT_ONCE];
    for (size_t i = 0; i < count; i++) {
        misses[miss_count] = (uint16_t)i;
        miss_count += by_any[i];
    }
    for (const uint16_t *i = misses; i < misses + miss_count; i++) {
        uint32_t site = threads->waiting[*i].site_and_taken / 2;
        for (unsigned id = 0; site != NO_SITE && id < PREDICTORS; id++)
            g_array_index(threads->tally->sites, struct branch_site, site).mispredictions[id] +=
                missed[id][*i] * threads->waiting_weight;
    }
}

static void predict(struct mix_threads *threads, struct mix_thread *thread, const struct batch *batch)
{
    uint64_t weight = thread->weight ? thread->weight : threads->waiting_weight;
    if (batch->thread != threads->waiting_thread || weight != threads->waiting_weight)
        mix_threads_flush(threads);
    threads->waiting_weight = weight;
    threads->waiting_thread = batch->thread;
    if (!thread->is_predicting)
        start_predicting(threads, thread, batch->thread);
    for (size_t next_run = 0; next_run < batch->flow.run_count;) {
        if (threads->waiting_count + RUN_BRANCH_ROOM > BRANCHES_AT_ONCE)
            mix_threads_flush(threads);
        struct branch_outcome *added = threads->waiting + threads->waiting_count;
        size_t count = mix_tally_list_branches(threads->tally, &batch->flow, &next_run, added,
                                               BRANCHES_AT_ONCE - threads->waiting_count);
        for (size_t i = 0; !thread->weight && i < count; i++)
            added[i].site_and_taken |= 2 * NO_SITE;
        threads->waiting_count += count;
    }
}

static void take_instructions(struct mix_threads *threads, struct mix_thread *thread,
                              const struct batch *batch)
{
    thread->next_instr = batch->instr + batch->instruction_count;
    thread->weight = mix_scale_weight(&threads->tally->scale, batch);
    if (batch->flow.kept)
        *(batch->warmup ? &threads->warmup_instructions : &threads->recorded_instructions) +=
            batch->instruction_count;
    if (thread->weight || threads->predictors)
        mix_tally_find(threads->tally, &batch->flow);
    if (thread->weight)
        mix_tally_count(threads->tally, &batch->flow, thread->weight);
    if (batch_last_transfer(batch) == TRANSFER_SYSCALL)
        threads->unnamed_calls += thread->weight;
    if (threads->predictors)
        predict(threads, thread, batch);
}

static void name_call(struct mix_threads *threads, struct mix_thread *thread, uint64_t number)
{
    *map64_at(&threads->system_calls, number) += thread->weight;
    threads->unnamed_calls -= MIN(threads->unnamed_calls, thread->weight);
    thread->weight = 0;
}

/* The event of a system call follows its instruction, which decides whether it counts. */
void mix_threads_take(struct mix_threads *threads, const struct batch *batch)
{
    struct mix_thread *thread = thread_at(threads, batch->thread);
    if (batch->type == BATCH_INSTRUCTIONS && batch->instruction_count) {
        take_instructions(threads, thread, batch);
    } else if (batch->type == BATCH_EVENT && batch->event->type == EVENT_SYSCALL) {
        if (thread->weight && thread->next_instr == batch->instr)
            name_call(threads, thread, batch->event->syscall.number);
    }
}

void mix_threads_clear(struct mix_threads *threads)
{
    map64_clear(&threads->system_calls);
    if (!threads->all)
        return;
    for (guint i = 0; i < threads->all->len; i++)
        stop_predicting(thread_at(threads, i));
    g_array_unref(threads->all);
    g_array_unref(threads->predicting);
}
