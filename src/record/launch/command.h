/* command.h: the front's dealings with the command: finding it, and starting it once it has been seized. */
#ifndef FURROW_RECORD_LAUNCH_COMMAND_H
#define FURROW_RECORD_LAUNCH_COMMAND_H

#include <signal.h>
#include <stdbool.h>

struct command {
    char *path;
    const char *native_reason; /* Why it has to run natively, or NULL. */
    pid_t pid;
    int socket_fd;
};

/* These two return 0, or an exit status and in *problem a line that the caller frees. */
int command_find(struct command *command, const char *name, char **problem);
/* Lets the child that command_fork made exec, and waits until it has. */
int command_start(struct command *command, char **problem);

/* The child waits. It will start with `signal_mask`, and with SIGCHLD ignored if `ignore_children`. */
bool command_fork(struct command *command, char *const *argv, const sigset_t *signal_mask,
                  bool ignore_children);
/* Returns once the child has named `supervisor` as one that may trace it. */
void command_allow_tracer(struct command *command, pid_t supervisor);

#endif
