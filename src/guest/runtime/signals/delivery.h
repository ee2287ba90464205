/* delivery.h: takes pending signals to the program's handlers, and back. It builds on the program's stack the
 * frame that the kernel would have built. */
#ifndef FURROW_GUEST_RUNTIME_SIGNALS_DELIVERY_H
#define FURROW_GUEST_RUNTIME_SIGNALS_DELIVERY_H

#include "guest/runtime/core/thread.h"

void signals_deliver(struct guest_thread *thread); /* With signals held. A fatal one does not return. */

/* The two halves of rt_sigreturn. The first gives the thread the state in the handler's frame, or else makes
 * a fault pending and returns false. The second has the kernel restore the vector registers, and goes on in
 * thread_run. */
bool signal_frame_read(struct guest_thread *thread, struct kernel_ucontext *context);
noreturn void signal_frame_resume(struct guest_thread *thread, struct kernel_ucontext *context);

#endif
