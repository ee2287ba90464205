#include "record/launch/group_signals.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static void testify(int socket_fd)
{
    dup2(socket_fd, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    for (int number; recv(STDIN_FILENO, &number, sizeof number, 0) == sizeof number;) {
        sigset_t wanted;
        sigemptyset(&wanted);
        sigaddset(&wanted, number);
        bool saw = sigtimedwait(&wanted, NULL, &(struct timespec){0}) == number;
        send(STDIN_FILENO, &saw, sizeof saw, MSG_NOSIGNAL);
    }
    _exit(0);
}

void witness_start(struct witness *witness)
{
    int ends[2] = {-1, -1};
    witness->pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (witness->pid == 0)
        testify(ends[1]);
    close(ends[1]);
    witness->socket_fd = ends[0];
}

static bool ask(const struct witness *witness, int signal_number)
{
    bool saw = false;
    send(witness->socket_fd, &signal_number, sizeof signal_number, MSG_NOSIGNAL);
    return recv(witness->socket_fd, &saw, sizeof saw, 0) == sizeof saw && saw;
}

/* The kernel signals a group's newest members first, so the witness has the signal before the front does. */
bool witness_saw(const struct witness *witness, int signal_number)
{
    siginfo_t stop = {0};
    if (witness->pid > 0 && waitid(P_PID, (id_t)witness->pid, &stop, WSTOPPED | WNOHANG) == 0 &&
        stop.si_pid) {
        /* The group got SIGSTOP, and only the front has been continued. */
        kill(witness->pid, SIGCONT);
        ask(witness, SIGCONT);
        if (signal_number == SIGCONT)
            return false;
    }
    return ask(witness, signal_number);
}

void witness_dismiss(struct witness *witness)
{
    close(witness->socket_fd);
    if (witness->pid > 0 && kill(witness->pid, SIGKILL) == 0)
        waitpid(witness->pid, NULL, 0);
}
