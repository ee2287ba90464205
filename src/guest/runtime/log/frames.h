/* frames.h: the call stack, for traces with gaps, whose readers cannot follow it from the calls and returns.
 *
 * Translated code pushes on a ring at each call, and pops at each return. Unless `config.keeps_frames` is
 * set, the stack stays empty. */
#ifndef FURROW_GUEST_RUNTIME_LOG_FRAMES_H
#define FURROW_GUEST_RUNTIME_LOG_FRAMES_H

#include "guest/runtime/core/thread.h"

void frames_push(struct guest_thread *thread, uint64_t slot, uint64_t return_pc);
void frames_pop(struct guest_thread *thread);
const struct shadow_frame *frames_innermost(struct guest_thread *thread); /* Or NULL. */
/* The call whose frame holds that byte of the stack, or NULL. */
const struct shadow_frame *frames_find_owner(struct guest_thread *thread, uint64_t address);
void frames_log(struct guest_thread *thread);
void frames_inherit(struct guest_thread *child, struct guest_thread *parent);

#endif
