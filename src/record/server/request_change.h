/* request_change.h: the server's part when translated code turns stale. The writer reports the change and
 * waits. Every family marks the regions that it touches, and makes their threads ask which to forget. */
#ifndef FURROW_RECORD_SERVER_REQUEST_CHANGE_H
#define FURROW_RECORD_SERVER_REQUEST_CHANGE_H

#include "record/server/process.h"
#include "record/watch/code_watch.h"

struct guest_reply serve_identify(struct served_thread *thread, const struct guest_request *request);
struct guest_reply serve_change(struct served_thread *thread, const struct guest_request *request);
struct guest_reply serve_await_change(struct served_thread *thread, const struct guest_request *request);
struct guest_reply serve_review(struct served_thread *thread, const struct guest_request *request);

/* For code_watch_deliver, with the family as its context. */
void family_apply_change(void *context, const struct code_change *change);
/* Returns once no thread that has been kicked with `attention` is still running translated code. */
void process_await_attention(const struct served_process *process, enum attention attention);

#endif
