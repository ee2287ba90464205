/* request.h: answers what a traced thread asks of the supervisor. */
#ifndef FURROW_RECORD_SERVER_REQUEST_H
#define FURROW_RECORD_SERVER_REQUEST_H

#include "record/server/process.h"

/* Takes the thread's full buffers, and answers its request if it has one. The thread may be freed. */
void request_serve(struct served_thread *thread);

#endif
