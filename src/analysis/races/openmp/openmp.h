/* openmp.h: the orders that OpenMP makes. The compiler turns a parallel region or a task into a function, its
 * *body*, which the runtime calls back. The arguments of that call tell which instance it is.
 *
 * A trace of version 1, or one with gaps, does not tell. There the model is *coarse*: the instances of a
 * region share their clocks, and a task follows all that has been released. */
#ifndef FURROW_ANALYSIS_RACES_OPENMP_OPENMP_H
#define FURROW_ANALYSIS_RACES_OPENMP_OPENMP_H

#include "analysis/races/detector/sync.h"

struct openmp; /* Of one process. */
struct openmp_thread;

/* The arguments must outlive the results. */
struct openmp *openmp_new(struct sync_table *sync, struct point_cache *points, struct library *library);
void openmp_free(struct openmp *openmp);
struct openmp_thread *openmp_thread_new(struct openmp *openmp, struct sync_thread *sync);
void openmp_thread_free(struct openmp_thread *self);

/* These return false for a call that is left to detector/calls.h. */
bool openmp_begin_call(struct openmp_thread *self, const struct sync_event *event);
bool openmp_end_call(struct openmp_thread *self, const struct sync_return_event *event);
void openmp_allocate(struct openmp_thread *self, uint64_t address);

/* Call it before the batch's accesses are checked. `transfer` ended the thread's last batch, and if that was
 * a call or a return, `return_slot` is where it had the return address. */
void openmp_take_instructions(struct openmp_thread *self, const struct batch *batch, enum transfer transfer,
                              uint64_t return_slot);
/* After a gap, it is not known which bodies are running. */
void openmp_forget_frames(struct openmp_thread *self);

#endif
