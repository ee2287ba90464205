/* window.h: follows the schedule, and puts each thread in the phase and the mode that it calls for. */
#ifndef FURROW_GUEST_RUNTIME_WINDOWS_WINDOW_H
#define FURROW_GUEST_RUNTIME_WINDOWS_WINDOW_H

#include "guest/runtime/core/thread.h"

void window_start_program(struct guest_process *process);
void window_start_child(struct guest_process *process);
void window_inherit(struct guest_thread *child, const struct guest_thread *parent); /* With its call stack. */
/* For a process that has moved to another family, and for each of its threads. */
void window_resume_process(struct guest_process *process, const struct guest_process *previous);
void window_resume_thread(struct guest_thread *thread, const struct guest_thread *previous);

/* Puts the thread in the phase and mode that are due. False if it has changed mode, or needs attention. */
bool window_follow(struct guest_thread *thread);
uint64_t window_limit(const struct guest_thread *thread); /* For ring_arm. */
void window_settle(struct guest_thread *thread);          /* Adds the thread's count to its process's. */
bool window_is_counting(const struct guest_thread *thread);
/* The accesses of the instruction that the thread has just run, where their number varies. */
uint64_t window_varying_units(const struct guest_thread *thread, const struct variance *variance);

/* In between, the thread does not count as being recorded: it may end there, or sleep through a gap. */
void window_enter_syscall(struct guest_thread *thread);
void window_leave_syscall(struct guest_thread *thread);

/* Whether the thread is in a function of --inside. */
bool window_is_inside(const struct guest_thread *thread);
void window_set_inside(struct guest_thread *thread, bool inside);
/* Applies the other bits of enum trigger. Returns whether they have enabled or disabled recording. */
bool window_apply_triggers(struct guest_thread *thread, unsigned triggers);

/* The low half counts the process's threads that are being recorded; the high half, how often one has begun
 * to be. */
struct window_openings {
    _Atomic uint64_t counts;
};
PROCESS_STATE(openings_of, window_openings, openings)

static inline uint64_t window_openings(const struct guest_thread *thread)
{
    return openings_of(thread->process)->counts;
}

void window_count_opening(struct guest_thread *thread); /* Changes the high half only. */

#endif
