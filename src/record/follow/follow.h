/* follow.h: the ways in which processes come under the recorder, and out from under it. Each uses ptrace
 * only for a moment, from a thread of its own, which then serves the new family. */
#ifndef FURROW_RECORD_FOLLOW_FOLLOW_H
#define FURROW_RECORD_FOLLOW_FOLLOW_H

#include "record/server/follower.h"

#include <semaphore.h>

/* These three are described in struct process_follower. */
bool follow_exec(struct recorder *recorder, const struct exec_origin *origin);
void follow_move(struct served_process *process);
void follow_wake_blocked(GArray *tids, uint64_t runtime_address);
extern const struct process_follower ptrace_follower;

/* Returns once the process is being recorded. */
bool follow_attach(struct recorder *recorder, pid_t pid, GError **error);

/* Waits for follow_wake_blocked to finish, before the supervisor ends. A thread may have left by the time it
 * is woken, and its call must still be restarted. */
void follow_await_wakers(void);

/* Runs `take` on a new thread, which then serves the family that it returns, if any. The caller waits until
 * `take` posts `answered`; after that, `take` must not touch `context`. */
typedef struct family *follow_function(struct recorder *recorder, void *context, sem_t *answered);
void follow_start(struct recorder *recorder, follow_function *take, void *context);

#endif
