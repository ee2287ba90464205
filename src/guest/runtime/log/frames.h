/* frames.h: the call stack, for traces with gaps, whose readers cannot follow it from the calls and returns.
 *
 * Translated code pushes on a ring at each call, and pops at each return. Unless `config.keeps_frames` is
 * set, the stack stays empty. When a thread leaves a stack, the ring is emptied into a list. The thread that
 * resumes the stack goes on with an empty ring on top of that list, so a switch copies only the new frames.
 */
#ifndef FURROW_GUEST_RUNTIME_LOG_FRAMES_H
#define FURROW_GUEST_RUNTIME_LOG_FRAMES_H

#include "guest/runtime/core/thread.h"

struct kept_frame {
    struct kept_frame *below;
    struct shadow_frame frame;
};

/* Otherwise the frames are kept only to tell one stack from another. */
static inline bool frames_are_logged(void)
{
    return config.keeps_frames && (schedule_has_windows(&config.schedule) || config.may_be_dropped);
}

void frames_push(struct guest_thread *thread, uint64_t slot, uint64_t return_pc);
void frames_pop(struct guest_thread *thread);
const struct shadow_frame *frames_innermost(struct guest_thread *thread); /* Or NULL. */
/* The innermost frame whose slot is not deeper than that address, or NULL. */
const struct shadow_frame *frames_find_above(struct guest_thread *thread, uint64_t address);
/* The call whose frame holds that byte of the stack, or NULL. */
const struct shadow_frame *frames_find_owner(struct guest_thread *thread, uint64_t address);
void frames_log(struct guest_thread *thread);
void frames_inherit(struct guest_thread *child, struct guest_thread *parent);

/* Each is a slot_test: of a thread, and of a list. */
bool frames_have_slot(void *thread, uint64_t low, uint64_t high);
bool kept_frames_have_slot(void *frames, uint64_t low, uint64_t high);

/* With the lock. The first takes all frames from the thread, and returns those that are alive at that sp. */
struct kept_frame *frames_park(struct guest_thread *thread, uint64_t stack_pointer);
void frames_resume(struct guest_thread *thread, struct kept_frame *frames); /* After frames_park. */
void frames_discard(struct kept_frame *frames);
/* After frames_resume, and until frames_park: what is called below `sp` is called for that parked stack. */
void frames_set_lender(struct guest_thread *thread, const struct kept_frame *lender, uint64_t sp);
bool frames_have_lender(const struct guest_thread *thread);
void frames_end_thread(struct guest_thread *thread);

#endif
