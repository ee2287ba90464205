/* Starts the command in its further arguments, which runs the same case with none, and trades signals with
 * it. */
#include "check.h"

static sigset_t awaited;

static siginfo_t await_signal(void)
{
    siginfo_t info;
    CHECK(sigwaitinfo(&awaited, &info) == SIGRTMIN);
    return info;
}

/* The child tells its parent that it is ready, as a daemon does. Returns its pid, or 0 in the child. */
static pid_t start_child(void)
{
    CHECK(sigemptyset(&awaited) == 0 && sigaddset(&awaited, SIGRTMIN) == 0);
    change_mask(SIG_BLOCK, SIGRTMIN);
    if (!arguments[2]) {
        CHECK(kill(getppid(), SIGRTMIN) == 0);
        return 0;
    }
    pid_t child = fork();
    if (child == 0)
        CHECK(execv(arguments[2], arguments + 2) == 0);
    await_signal();
    return child;
}

static void value_and_sender(void)
{
    pid_t child = start_child();
    if (child) {
        CHECK(sigqueue(child, SIGRTMIN, (union sigval){.sival_ptr = (void *)((long)getpid() << 32)}) == 0);
        expect_exit(child, 0);
    } else {
        siginfo_t info = await_signal();
        CHECK(info.si_code == SI_QUEUE && info.si_pid == (long)info.si_value.sival_ptr >> 32 &&
              info.si_pid > 0);
    }
}

CASES(CASE(value_and_sender))
