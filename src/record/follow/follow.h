/* follow.h: the ways in which processes come under the recorder, and out from under it. Each uses ptrace
 * only for a moment, from a thread of its own, which then serves the new family. */
#ifndef FURROW_RECORD_FOLLOW_FOLLOW_H
#define FURROW_RECORD_FOLLOW_FOLLOW_H

#include "record/server/family.h"

#include <semaphore.h>

/* A thread that is about to call exec. */
struct exec_origin {
    pid_t tid, pid, ppid;
    uint32_t image; /* NO_IMAGE for the command itself, which may try several files before one runs. */
    uint32_t watch; /* Gets MAIL_EXECED. */
    bool is_spent;  /* Its last window is over. */
};

/* Returns once the thread is seized, or false if it cannot be. */
bool follow_exec(struct recorder *recorder, const struct exec_origin *origin);

/* Moves a process into a family of its own, with nothing missed. Returns once its threads are seized and
 * asked to leave. If they cannot be, the process is left alone and `is_moving` stays false. */
void follow_move(struct served_process *process);

/* Returns once the process is being recorded, or why it cannot be; the caller frees that. */
char *follow_attach(struct recorder *recorder, pid_t pid);

/* Wakes threads that are blocked in a system call, so that they restart their calls natively. Takes over
 * `tids`, an array of pid_t, and returns at once. Those that cannot be woken leave when their calls return.
 */
void follow_wake_blocked(GArray *tids, uint64_t runtime_address);
/* Before the supervisor ends. A thread may have left by the time it is woken, and its call must be restarted.
 */
void follow_await_wakers(void);

/* Runs `take` on a new thread, which then serves the family that it returns, if any. The caller waits until
 * `take` posts `answered`; after that, `take` must not touch `context`. */
typedef struct family *follow_function(struct recorder *recorder, void *context, sem_t *answered);
void follow_start(struct recorder *recorder, follow_function *take, void *context);

#endif
