/* job.h: the recording that feeds a verb which was given a command or --attach. These functions print their
 * own errors. A build without the recorder has job_none.c, where job_prepare always fails. */
#ifndef FURROW_CLI_INPUT_JOB_H
#define FURROW_CLI_INPUT_JOB_H

#include "cli/input/input.h"
#include "cli/input/options.h"

/* Ends with a group that has no entries. */
extern const struct option_group job_option_groups[];

enum { NO_STATUS = -1 };

struct job_outcome {
    int wait_status;      /* The command's; NO_STATUS after --attach, or if it was left running. */
    bool was_ended;       /* By us. */
    bool was_interrupted; /* furrow got Ctrl-C, or the like. */
};

/* Gets ready to record enough for `needs` and `criteria` into `trace_fd`, which stays open: a socket if
 * `is_live`, whose reader has the `shared_values`, and otherwise a temporary file. `command` is empty for
 * --attach. Returns NULL on failure. */
struct recording_job *job_prepare(const struct input_needs *needs, const struct criteria *criteria,
                                  char **command, int trace_fd, bool is_live,
                                  struct shared_values *shared_values);
/* Only now does the command run. Later calls only repeat the answer. */
bool job_launch(struct recording_job *job);
/* Lets every process go on natively. */
void job_release(struct recording_job *job);
void job_kill(struct recording_job *job);
/* Waits for the recording, and for the command if `with_command`; then frees the job. False if the recording
 * failed. */
bool job_finish(struct recording_job *job, bool with_command, struct job_outcome *outcome);

#endif
