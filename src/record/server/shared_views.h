/* shared_views.h: writes into the trace which shared objects a process maps, and where. Thread safe. */
#ifndef FURROW_RECORD_SERVER_SHARED_VIEWS_H
#define FURROW_RECORD_SERVER_SHARED_VIEWS_H

#include "record/os/procfs.h"
#include "record/server/process.h"

/* Answers REQUEST_VIEW. */
struct guest_reply shared_views_serve(struct served_thread *thread, const struct guest_request *request);

/* For a process that had these areas before the runtime came. The first writes its views, and the second
 * tells the runtime where they lie. */
void shared_views_list(const struct served_process *process, const struct areas *areas);
void shared_views_cover(const struct areas *areas, struct thread_origin *origin);

#endif
