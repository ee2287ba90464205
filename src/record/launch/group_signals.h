/* group_signals.h: tells a signal that was sent to the whole process group, which the program gets too, from
 * one that was sent to the front alone and has to be passed on. Nothing in a signal says which it is, so an
 * idle process in the group keeps all signals blocked, and is asked whether it has the same one. */
#ifndef FURROW_RECORD_LAUNCH_GROUP_SIGNALS_H
#define FURROW_RECORD_LAUNCH_GROUP_SIGNALS_H

#include <stdbool.h>
#include <sys/types.h>

struct group_signal_probe {
    pid_t pid;
    int socket_fd;
};

void group_signal_probe_start(struct group_signal_probe *probe); /* With all signals blocked. */
bool group_signal_probe_saw(const struct group_signal_probe *probe, int signal_number);
void group_signal_probe_stop(struct group_signal_probe *probe);

#endif
