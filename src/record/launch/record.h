/* record.h: records a command, or a running process, into a trace file.
 *
 * The calling process becomes a thin front: the program's parent, which mirrors its stops and passes signals
 * on. It forks the supervisor, which does all the work in a process group of its own, so that job control
 * never stops the translator. Call record_run before starting any thread. */
#ifndef FURROW_RECORD_LAUNCH_RECORD_H
#define FURROW_RECORD_LAUNCH_RECORD_H

#include "record/options/options.h"

enum { RECORD_FAILED = 125, RECORD_CANNOT_RUN = 126, RECORD_NOT_FOUND = 127 };

/* Returns a status as wait gives it: the program's own, or an exit with one of the codes above. Standard
 * input and output have been closed by then. */
int record_run(const struct record_options *options);

/* The same for a caller that goes on working: a thread of its own is the front, and the trace goes to
 * `trace_fd`, which `options->output` only names. All descriptors stay open, and signals are blocked until
 * record_finish. A live trace has its first frames after record_prepare, which returns NULL on failure. A
 * command runs only from record_launch on. The listener has been told of any failure. */
struct front *record_prepare(const struct record_options *options, int trace_fd);
bool record_launch(struct front *front);
void record_release(struct front *front); /* Every process goes on natively. */
void record_kill(struct front *front);    /* Every process that is followed ends. */
/* Waits for the recording, and for the program if `with_program`, and frees the front. Returns false if the
 * recording failed. *status is as wait gives it, or -1 if the program still runs or never did. */
bool record_finish(struct front *front, bool with_program, int *status);

#endif
