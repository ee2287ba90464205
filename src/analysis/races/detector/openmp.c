/* openmp.c: GCC's OpenMP runtime. The compiler turns a parallel region or a task into a function, its *body*,
 * which the runtime calls back. A trace does not say for which instance a body is called, so instances of one
 * body that overlap in time share their clocks. */
#include "analysis/races/detector.h"

#include "arch/arch.h"
#include "model/sync_calls.h"

enum { TASK_ARGUMENTS = 10 }; /* Of GOMP_task. */

struct body {
    uint64_t pc;
    struct sync *start, *barrier;
    struct clock done, ordered, copied;
    uint32_t teams;
    bool is_task;
    bool has_dependences;
};

struct openmp {
    GHashTable *bodies;
    struct clock critical, atomic, tasks_done;
};

static void free_body(void *data)
{
    struct body *body = data;
    sync_drop(body->start);
    sync_drop(body->barrier);
    clock_clear(&body->done);
    clock_clear(&body->ordered);
    clock_clear(&body->copied);
    g_free(body);
}

void openmp_free(struct openmp *openmp)
{
    if (!openmp)
        return;
    g_hash_table_destroy(openmp->bodies);
    clock_clear(&openmp->critical);
    clock_clear(&openmp->atomic);
    clock_clear(&openmp->tasks_done);
    g_free(openmp);
}

static struct openmp *openmp_of(struct process *process)
{
    if (!process->openmp) {
        process->openmp = g_new0(struct openmp, 1);
        process->openmp->bodies = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_body, NULL);
    }
    return process->openmp;
}

/* The body at 0 stands for a region whose start was not seen. */
static struct body *body_at(struct process *process, uint64_t pc)
{
    struct body *body = g_hash_table_lookup(openmp_of(process)->bodies, &pc);
    if (!body) {
        body = g_new(struct body, 1);
        *body = (struct body){.pc = pc, .start = sync_new(), .barrier = sync_new()};
        body->barrier->parties = pc ? UINT32_MAX : 0;
        g_hash_table_add(process->openmp->bodies, body);
    }
    return body;
}

static struct callback *last_callback(const struct race_thread *thread)
{
    const GArray *callbacks = thread->callbacks;
    return callbacks->len ? &g_array_index(callbacks, struct callback, callbacks->len - 1) : NULL;
}

static struct callback *region_of(const struct race_thread *thread)
{
    for (guint i = thread->callbacks->len; i-- > 0;) {
        struct callback *callback = &g_array_index(thread->callbacks, struct callback, i);
        if (!callback->body->is_task)
            return callback;
    }
    return NULL;
}

static struct body *team_of(const struct race_thread *thread)
{
    const struct callback *region = region_of(thread);
    return region ? region->body : body_at(thread->process, 0);
}

/* The clock behind a call that works like a lock. */
static struct clock *lock_of(struct race_thread *thread, uint64_t call)
{
    switch (call) {
    case SYNC_OMP_CRITICAL_START:
    case SYNC_OMP_CRITICAL_END:
        return &openmp_of(thread->process)->critical;
    case SYNC_OMP_ATOMIC_START:
    case SYNC_OMP_ATOMIC_END:
        return &openmp_of(thread->process)->atomic;
    case SYNC_OMP_ORDERED_START:
    case SYNC_OMP_ORDERED_END:
        return &team_of(thread)->ordered;
    default:
        return &team_of(thread)->copied;
    }
}

void openmp_begin(struct race_thread *thread, const struct sync_event *event)
{
    const struct call_frame *stack = thread->process->races->batch->stack;
    struct body *body = NULL;
    switch (event->call) {
    case SYNC_OMP_PARALLEL:
        body = body_at(thread->process, event->arguments[0]);
        if (body->teams++ > 0)
            body->barrier->parties = 0;
        variable_release(thread, body->start, thread->turn);
        break;
    case SYNC_OMP_TASK:
    case SYNC_OMP_TASK_LOOP:
        body = body_at(thread->process, event->arguments[0]);
        body->is_task = true;
        thread_release(thread, &body->start->clock);
        thread->new_task = (struct new_task){body, stack ? stack->depth : 0,
                                             event->call == SYNC_OMP_TASK ? thread->return_slot : 0};
        break;
    case SYNC_OMP_BARRIER: {
        uint64_t round = barrier_arrive(thread, team_of(thread)->barrier);
        if (region_of(thread))
            region_of(thread)->round = round;
        break;
    }
    case SYNC_OMP_CRITICAL_END:
    case SYNC_OMP_ATOMIC_END:
    case SYNC_OMP_ORDERED_END:
    case SYNC_OMP_COPY_END:
        thread_release(thread, lock_of(thread, event->call));
        break;
    default:
        break;
    }
}

void openmp_end(struct race_thread *thread, const struct sync_return_event *event)
{
    const struct clock *tasks_done = &openmp_of(thread->process)->tasks_done;
    struct body *body = NULL;
    switch (event->call) {
    case SYNC_OMP_PARALLEL:
        body = body_at(thread->process, event->arguments[0]);
        body->teams -= body->teams > 0;
        thread_acquire(thread, &body->done);
        thread_acquire(thread, tasks_done);
        if (thread->process->has_gaps || thread->process->races->settings.trust_gaps)
            thread_acquire_all(thread, true);
        break;
    case SYNC_OMP_TASK_LOOP:
    case SYNC_OMP_TASK_WAIT:
        thread_acquire(thread, tasks_done);
        break;
    case SYNC_OMP_BARRIER:
        body = team_of(thread);
        if (!region_of(thread) || region_of(thread)->round == body->barrier->round)
            clock_join(&body->barrier->clock, tasks_done);
        barrier_leave(thread, body->barrier, region_of(thread) ? region_of(thread)->round : 0);
        break;
    case SYNC_OMP_CRITICAL_START:
    case SYNC_OMP_ATOMIC_START:
    case SYNC_OMP_ORDERED_START:
    case SYNC_OMP_COPY_START:
        thread_acquire(thread, lock_of(thread, event->call));
        break;
    default:
        break;
    }
}

/* A worker waits for its region by polling, so it may seem to start before the region does. */
void openmp_call_back(struct race_thread *thread, uint64_t pc, uint32_t depth)
{
    struct body *body = body_at(thread->process, pc);
    if (body->is_task)
        thread_acquire(thread, &body->start->clock);
    else
        variable_acquire(thread, body->start, 0);
    if (body->has_dependences)
        thread_acquire(thread, &thread->process->openmp->tasks_done);
    struct callback callback = {body, depth, thread->return_slot, 0};
    g_array_append_val(thread->callbacks, callback);
}

void openmp_unwind(struct race_thread *thread, uint32_t depth)
{
    if (depth < thread->new_task.depth)
        thread->new_task = (struct new_task){0};
    for (const struct callback *last; (last = last_callback(thread)) && last->depth > depth;) {
        struct body *body = last->body, *task = thread->new_task.body;
        if (task && !body->is_task && body->teams == 0) /* It has copied the new task's variables. */
            clock_join(&task->start->clock, thread->clock);
        thread_release(thread, body->is_task ? &thread->process->openmp->tasks_done : &body->done);
        g_array_set_size(thread->callbacks, thread->callbacks->len - 1);
    }
}

/* A task's dependences are past the arguments that a trace has. But their list lies in the caller's frames,
 * and is all that the runtime itself reads there. */
void openmp_watch_task(struct race_thread *thread, const struct batch *batch)
{
    const struct callback *caller = last_callback(thread);
    const struct arch *arch = trace_info(thread->process->races->trace)->arch;
    uint64_t first = thread->new_task.return_slot + arch_call_stack_bytes(arch, TASK_ARGUMENTS);
    for (size_t i = 0; caller && i < batch->accesses.count; i++) {
        if (batch->accesses.address[i] >= first && batch->accesses.address[i] < caller->return_slot &&
            sites_pc_owner(thread->process, batch->accesses.pc[i]) == OWNER_OPENMP)
            thread->new_task.body->has_dependences = true;
    }
}
