/* cleaner.h: removes temporary files when this process ends, even by SIGKILL.
 *
 * The cleaner is a second process, in a session of its own, which reads their names from a socket and removes
 * them when the socket closes. It is this program again, whose main must call cleaner_run if its first
 * argument is CLEANER_ARGUMENT. It starts with the first name. */
#ifndef FURROW_OUTPUT_CLEANER_H
#define FURROW_OUTPUT_CLEANER_H

#include <signal.h>

#define CLEANER_ARGUMENT "--remove-temporary-files"

/* Bracket the making and renaming of files. Between them, a signal that asks this process to end waits, and
 * so does any other thread that calls cleaner_lock. */
void cleaner_lock(sigset_t *signal_mask);
void cleaner_unlock(const sigset_t *signal_mask);

/* A new name in the folder of `path`, for the caller to create and to free. Hold the lock. */
char *cleaner_new_name(const char *path);

/* Returns once the files are gone. It is safe in a signal handler. */
void cleaner_finish(void);

int cleaner_run(void);

#endif
