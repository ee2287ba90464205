/* channel.h: a thread's requests to the supervisor, through its slot. Every wait also watches for the
 * supervisor's death, and then makes the thread go native at its next safe point. */
#ifndef FURROW_GUEST_RUNTIME_CORE_CHANNEL_H
#define FURROW_GUEST_RUNTIME_CORE_CHANNEL_H

#include "guest/runtime/core/thread.h"

void channel_notify(struct guest_thread *thread); /* The slot has a request or a full buffer. */
/* Waits until *word is no longer `busy`. False if the supervisor has gone. */
bool channel_wait(struct guest_thread *thread, _Atomic uint32_t *word, uint32_t busy);
/* REPLY_REFUSED if the supervisor has gone. */
struct guest_reply channel_ask(struct guest_thread *thread, struct guest_request request);
bool channel_is_broken(const struct guest_thread *thread); /* A wait has found the supervisor gone. */

void channel_set_exit_reason(struct guest_thread *thread, enum exit_reason reason, int32_t code);
/* The process goes on natively once the thread is back in thread_run. The first cause is the one reported. */
void channel_request_native(struct guest_thread *thread, enum native_cause cause);
void channel_close(struct guest_thread *thread); /* With the lock. The slot must not be touched afterwards. */

#endif
