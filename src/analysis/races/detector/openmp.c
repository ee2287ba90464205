#include "analysis/races/detector/openmp.h"

#include "arch/arch.h"
#include "model/sync_calls.h"

enum { TASK_ARGUMENTS = 10 }; /* Of GOMP_task. */

struct openmp_body {
    uint64_t pc;
    struct sync_object *start, *barrier;
    struct clock done, ordered, copied;
    uint32_t teams;
    bool is_task;
    bool has_dependences;
};

/* A call from the OpenMP runtime into the program. */
struct openmp_callback {
    struct openmp_body *body;
    uint32_t depth;
    uint64_t return_slot;
    uint64_t round;
};

static void free_body(void *data)
{
    struct openmp_body *body = data;
    sync_drop(body->start);
    sync_drop(body->barrier);
    clock_clear(&body->done);
    clock_clear(&body->ordered);
    clock_clear(&body->copied);
    g_free(body);
}

void openmp_init(struct openmp *openmp)
{
    *openmp = (struct openmp){.bodies = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_body, NULL)};
}

void openmp_clear(struct openmp *openmp)
{
    g_hash_table_destroy(openmp->bodies);
    clock_clear(&openmp->critical);
    clock_clear(&openmp->atomic);
    clock_clear(&openmp->tasks_done);
}

void openmp_thread_init(struct openmp_thread *self, struct openmp *openmp, struct sync_thread *sync)
{
    *self = (struct openmp_thread){sync->thread, sync, openmp,
                                   .callbacks = g_array_new(false, false, sizeof(struct openmp_callback))};
}

void openmp_thread_clear(struct openmp_thread *self)
{
    g_array_unref(self->callbacks);
}

void openmp_forget_callbacks(struct openmp_thread *self)
{
    g_array_set_size(self->callbacks, 0);
}

/* The body at 0 stands for a region whose start was not seen. */
static struct openmp_body *body_at(struct openmp *openmp, uint64_t pc)
{
    struct openmp_body *body = g_hash_table_lookup(openmp->bodies, &pc);
    if (!body) {
        body = g_new(struct openmp_body, 1);
        *body = (struct openmp_body){.pc = pc, .start = sync_new(), .barrier = sync_new()};
        body->barrier->parties = pc ? UINT32_MAX : 0;
        g_hash_table_add(openmp->bodies, body);
    }
    return body;
}

static struct openmp_callback *last_callback(const struct openmp_thread *self)
{
    const GArray *callbacks = self->callbacks;
    return callbacks->len ? &g_array_index(callbacks, struct openmp_callback, callbacks->len - 1) : NULL;
}

static struct openmp_callback *region_of(const struct openmp_thread *self)
{
    for (guint i = self->callbacks->len; i-- > 0;) {
        struct openmp_callback *callback = &g_array_index(self->callbacks, struct openmp_callback, i);
        if (!callback->body->is_task)
            return callback;
    }
    return NULL;
}

static struct openmp_body *team_of(const struct openmp_thread *self)
{
    const struct openmp_callback *region = region_of(self);
    return region ? region->body : body_at(self->openmp, 0);
}

/* The clock behind a call that works like a lock. */
static struct clock *lock_of(struct openmp_thread *self, uint64_t call)
{
    switch (call) {
    case SYNC_OMP_CRITICAL_START:
    case SYNC_OMP_CRITICAL_END:
        return &self->openmp->critical;
    case SYNC_OMP_ATOMIC_START:
    case SYNC_OMP_ATOMIC_END:
        return &self->openmp->atomic;
    case SYNC_OMP_ORDERED_START:
    case SYNC_OMP_ORDERED_END:
        return &team_of(self)->ordered;
    default:
        return &team_of(self)->copied;
    }
}

void openmp_begin(struct openmp_thread *self, const struct sync_event *event, uint64_t return_slot)
{
    const struct call_frame *stack = self->thread->table->context->batch->stack;
    struct openmp_body *body = NULL;
    switch (event->call) {
    case SYNC_OMP_PARALLEL:
        body = body_at(self->openmp, event->arguments[0]);
        if (body->teams++ > 0)
            body->barrier->parties = 0;
        sync_release_variable(self->sync, body->start, self->thread->turn);
        break;
    case SYNC_OMP_TASK:
    case SYNC_OMP_TASK_LOOP:
        body = body_at(self->openmp, event->arguments[0]);
        body->is_task = true;
        race_thread_release(self->thread, &body->start->clock);
        self->new_task =
            (struct new_task){body, stack ? stack->depth : 0, event->call == SYNC_OMP_TASK ? return_slot : 0};
        break;
    case SYNC_OMP_BARRIER: {
        uint64_t round = barrier_arrive(self->thread, team_of(self)->barrier);
        if (region_of(self))
            region_of(self)->round = round;
        break;
    }
    case SYNC_OMP_CRITICAL_END:
    case SYNC_OMP_ATOMIC_END:
    case SYNC_OMP_ORDERED_END:
    case SYNC_OMP_COPY_END:
        race_thread_release(self->thread, lock_of(self, event->call));
        break;
    default:
        break;
    }
}

void openmp_end(struct openmp_thread *self, const struct sync_return_event *event)
{
    const struct clock *tasks_done = &self->openmp->tasks_done;
    struct openmp_body *body = NULL;
    switch (event->call) {
    case SYNC_OMP_PARALLEL:
        body = body_at(self->openmp, event->arguments[0]);
        body->teams -= body->teams > 0;
        race_thread_acquire(self->thread, &body->done);
        race_thread_acquire(self->thread, tasks_done);
        if (self->thread->table->has_gaps || self->thread->table->context->trust_gaps)
            race_thread_acquire_all(self->thread, true);
        break;
    case SYNC_OMP_TASK_LOOP:
    case SYNC_OMP_TASK_WAIT:
        race_thread_acquire(self->thread, tasks_done);
        break;
    case SYNC_OMP_BARRIER:
        body = team_of(self);
        if (!region_of(self) || region_of(self)->round == body->barrier->round)
            clock_join(&body->barrier->clock, tasks_done);
        barrier_leave(self->thread, body->barrier, region_of(self) ? region_of(self)->round : 0);
        break;
    case SYNC_OMP_CRITICAL_START:
    case SYNC_OMP_ATOMIC_START:
    case SYNC_OMP_ORDERED_START:
    case SYNC_OMP_COPY_START:
        race_thread_acquire(self->thread, lock_of(self, event->call));
        break;
    default:
        break;
    }
}

/* A worker waits for its region by polling, so it may seem to start before the region does. */
void openmp_call_back(struct openmp_thread *self, uint64_t pc, uint32_t depth, uint64_t return_slot)
{
    struct openmp_body *body = body_at(self->openmp, pc);
    if (body->is_task)
        race_thread_acquire(self->thread, &body->start->clock);
    else
        sync_acquire_variable(self->sync, body->start, 0);
    if (body->has_dependences)
        race_thread_acquire(self->thread, &self->openmp->tasks_done);
    struct openmp_callback callback = {body, depth, return_slot, 0};
    g_array_append_val(self->callbacks, callback);
}

void openmp_unwind(struct openmp_thread *self, uint32_t depth)
{
    if (depth < self->new_task.depth)
        self->new_task = (struct new_task){0};
    for (const struct openmp_callback *last; (last = last_callback(self)) && last->depth > depth;) {
        struct openmp_body *body = last->body, *task = self->new_task.body;
        if (task && !body->is_task && body->teams == 0) /* It has copied the new task's variables. */
            clock_join(&task->start->clock, self->thread->clock);
        race_thread_release(self->thread, body->is_task ? &self->openmp->tasks_done : &body->done);
        g_array_set_size(self->callbacks, self->callbacks->len - 1);
    }
}

/* A task's dependences are past the arguments that a trace has. But their list lies in the caller's frames,
 * and is all that the runtime itself reads there. */
void openmp_watch_task(struct openmp_thread *self, struct point_cache *points, const struct batch *batch)
{
    const struct openmp_callback *caller = last_callback(self);
    const struct arch *arch = trace_info(self->thread->table->context->trace)->arch;
    uint64_t first = self->new_task.return_slot + arch_call_stack_bytes(arch, TASK_ARGUMENTS);
    for (size_t i = 0; caller && i < batch->accesses.count; i++) {
        if (batch->accesses.address[i] >= first && batch->accesses.address[i] < caller->return_slot &&
            point_cache_owner(points, batch->accesses.pc[i]) == OWNER_OPENMP)
            self->new_task.body->has_dependences = true;
    }
}
