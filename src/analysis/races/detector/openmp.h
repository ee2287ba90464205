/* openmp.h: GCC's OpenMP runtime. The compiler turns a parallel region or a task into a function, its *body*,
 * which the runtime calls back. A trace does not say for which instance a body is called, so instances of one
 * body that overlap in time share their clocks. */
#ifndef FURROW_ANALYSIS_RACES_DETECTOR_OPENMP_H
#define FURROW_ANALYSIS_RACES_DETECTOR_OPENMP_H

#include "analysis/races/detector/sync.h"

/* Of one process. */
struct openmp {
    GHashTable *bodies; /* By pc. */
    struct clock critical, atomic, tasks_done;
};

struct openmp_thread {
    struct race_thread *thread;
    struct sync_thread *sync;
    struct openmp *openmp;
    GArray *callbacks; /* The runtime's calls into the program that have not returned. */
    struct new_task {
        struct openmp_body *body; /* NULL unless the thread is creating a task. */
        uint32_t depth;
        uint64_t return_slot; /* 0 if the task can have no dependences. */
    } new_task;
};

void openmp_init(struct openmp *openmp);
void openmp_clear(struct openmp *openmp);
void openmp_thread_init(struct openmp_thread *self, struct openmp *openmp, struct sync_thread *sync);
void openmp_thread_clear(struct openmp_thread *self);

/* These take the calls from SYNC_OMP_PARALLEL on. A `return_slot` is where the call left its return address.
 */
void openmp_begin(struct openmp_thread *self, const struct sync_event *event, uint64_t return_slot);
void openmp_end(struct openmp_thread *self, const struct sync_return_event *event);

/* The runtime has called the body at `pc`, at this depth of the stack. */
void openmp_call_back(struct openmp_thread *self, uint64_t pc, uint32_t depth, uint64_t return_slot);
/* Ends the bodies that were deeper than the stack now is. Needed only while openmp_is_active. */
void openmp_unwind(struct openmp_thread *self, uint32_t depth);
/* After a gap, it is not known which bodies are running. */
void openmp_forget_callbacks(struct openmp_thread *self);
/* Call it with each batch of instructions while the new task has a return slot. */
void openmp_watch_task(struct openmp_thread *self, struct point_cache *points, const struct batch *batch);

static inline bool openmp_is_active(const struct openmp_thread *self)
{
    return self->callbacks->len || self->new_task.body;
}

#endif
