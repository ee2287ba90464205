/* follow.h: the ways in which processes come under the recorder, and out from under it. Each uses ptrace
 * only for a moment, from a thread of its own, which then serves the new family. */
#ifndef FURROW_RECORD_FOLLOW_H
#define FURROW_RECORD_FOLLOW_H

#include "record/recorder.h"

/* A thread that is about to call exec. */
struct exec_origin {
    pid_t tid, pid, ppid;
    uint32_t image; /* NO_IMAGE for the command itself, which may try several files before one runs. */
    uint32_t watch; /* Gets MAIL_EXECED. */
};

/* Returns once the thread is seized, or false if it cannot be. */
bool follow_exec(struct recorder *recorder, const struct exec_origin *origin);

/* Returns once the process is being recorded, or why it cannot be; the caller frees that. */
char *follow_attach(struct recorder *recorder, pid_t pid);

/* Wakes threads that are blocked in the runtime's gate, so that they restart their calls natively. Takes over
 * `tids`, an array of pid_t, and returns at once. Those that cannot be woken leave when their calls return.
 */
void follow_wake_blocked(GArray *tids, uint64_t runtime_address);

/* Runs `function` on a new thread that nobody joins. */
void follow_spawn(GThreadFunc function, void *argument);

#endif
