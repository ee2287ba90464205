/* hook.h: what a thread does at a hook, and at the returns that hooks wait for. */
#ifndef FURROW_GUEST_RUNTIME_WINDOWS_HOOK_H
#define FURROW_GUEST_RUNTIME_WINDOWS_HOOK_H

#include "guest/runtime/core/thread.h"

bool hook_run(struct guest_thread *thread,
              const struct hook *hook);         /* False if the thread has to change mode. */
void hooks_return(struct guest_thread *thread); /* It has left the frame of the innermost awaited call. */
/* For a thread that has moved to another family. */
void hooks_resume_thread(struct guest_thread *thread, const struct guest_thread *previous);

#endif
